"""Evaluating expressions against text-valued ads, and reading long form."""

import pytest

from evrouter.classad.ad import Ad
from evrouter.classad.cache import BoundedCache
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import ExpressionError, parse_long_form
from evrouter.classad.structure import clauses
from evrouter.classad.syntax import MAX_OPERATORS
from evrouter.classad.value import Scalar
from tests.routes.support import job

EVALUATOR = Evaluator()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Owner", "user1"),
        ("requestdisk", 5000),
        ("Rank", 0.5),
        ("Missing", None),
        ("true", True),
        ("MY.RequestCpus + TARGET.RequestCpus + RequestCpus", 6),
        ('target["RequestCpus"]', 2),
        ("'RequestCpus' * 2", 4),
        ('eval(strcat("Request", "Cpus"))', 2),
        ('"TARGET.x"', "TARGET.x"),
        (r'regexp("^user\d$", Owner)', True),
        (r'"ends in \"', "ends in \\"),
        ("1.0 / 3", 1 / 3),
        ("1 / 0", None),
        ("{1}", None),
        ("[a = 1]", None),
        ("Requirements", None),
    ],
)
def test_values(text: str, expected: Scalar) -> None:
    for _ in ("computed", "remembered"):
        value = EVALUATOR.scalar(Expression(text), job())
        assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    "text", ["", "1 +", "a b", "1; b = 2", "1] [", "1) + (2", '"a" "b"', '"open', "1, 2", "1\0"]
)
def test_bad_syntax(text: str) -> None:
    with pytest.raises(ExpressionError):
        Expression(text)


def test_a_chain_that_would_overflow_the_stack_is_refused() -> None:
    chain = "1+" * (MAX_OPERATORS * 20) + "1"
    with pytest.raises(ExpressionError):
        Expression(chain)
    assert EVALUATOR.holds(Expression("isError(Long)"), job(Long=chain))
    assert not EVALUATOR.holds(Expression("Long"), job(Long="0+" * MAX_OPERATORS + "0"))


def test_truth() -> None:
    truths = [
        EVALUATOR.holds(Expression(text), Ad()) for text in ("2", "0.1", "0", '"yes"', "error", "x")
    ]
    assert truths == [True, True, False, False, False, False]


def test_results_follow_attributes_that_are_reached_indirectly() -> None:
    test = Expression("RequestDisk > 10")
    assert EVALUATOR.holds(test, job())
    assert not EVALUATOR.holds(test, job(DiskUsage="1"))
    assert EVALUATOR.holds(test, job(DiskUsage="Other", Other="11"))
    assert not EVALUATOR.holds(test, job(DiskUsage="Other", Other="9"))
    assert not EVALUATOR.holds(test, job(DiskUsage="RequestDisk"))


def test_chance_is_not_remembered() -> None:
    ad = job(Dice="random(1000000)")
    assert len({EVALUATOR.scalar(Expression("Dice + 1"), ad) for _ in range(5)}) > 1


def test_a_job_cannot_redefine_a_scope() -> None:
    ad = job(MY='[Owner = "root"]', Target='[Owner = "root"]')
    assert EVALUATOR.scalar(Expression("strcat(MY.Owner, TARGET.Owner)"), ad) == "user1user1"


@pytest.mark.parametrize(
    ("text", "varies"),
    [
        ("time() - QDate > 60", True),
        ("CurrentTime", True),
        ("Age > 5", True),
        ("random(2)", True),
        ("formatTime()", True),
        ("formatTime(QDate)", False),
        ('Owner == "time()"', False),
        ("RequestDisk > 1", False),
    ],
)
def test_varies_with_time(text: str, varies: bool) -> None:
    for _ in ("computed", "remembered"):
        assert (
            EVALUATOR.varies_with_time(Expression(text), job(Age="Now - QDate", Now="time()"))
            == varies
        )


def test_bytes_that_are_not_utf8_pass_through() -> None:
    ad = job(Raw='"caf\udce9 é\\"')
    assert EVALUATOR.scalar(Expression('strcat("<", Raw, ">")'), ad) == "<caf\udce9 é\\>"
    assert EVALUATOR.scalar(Expression("size(Raw)"), ad) == 8
    assert EVALUATOR.value(Expression("split(Raw)"), ad).text.startswith('{ "caf\udce9"')


def test_a_value_that_does_not_parse_spoils_only_itself() -> None:
    assert EVALUATOR.holds(
        Expression("isError(Bad) && RequestCpus == 2"), job(Bad="1; RequestCpus = 3")
    )


def test_cache_keeps_to_its_budget() -> None:
    cache: BoundedCache[int, int] = BoundedCache(1_000_000)
    for key in range(1000):
        assert cache.remember(key, key, 50_000) == key
        assert key in cache and len(cache) <= 20
    cache.remember(-1, 0, 900_000)
    assert -1 not in cache


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('(a && (b || c)) && f(d && e) && "&&"', ["a", "b || c", "f(d && e)", '"&&"']),
        ("a && b || c", ["a && b || c"]),
        ("a && b ? c : d", ["a && b ? c : d"]),
        ("a ?: 1 && (b) + (c)", ["a ?: 1", "(b) + (c)"]),
    ],
)
def test_clauses(text: str, expected: list[str]) -> None:
    assert clauses(text) == expected


def test_long_form() -> None:
    ad = parse_long_form('# note\r\n\r\n A=1\r\nb\t=  x+ 1 \na = "\udcff\x0c=\\"\n')
    assert dict(ad.items()) == {"a": '"\udcff\x0c=\\"', "b": "x+ 1"}


@pytest.mark.parametrize(
    "line", ["words", "a b = 1", "9a = 1", "a =", "a = 1 +", 'a = "x', "é = 1"]
)
def test_long_form_names_the_bad_line(line: str) -> None:
    with pytest.raises(ExpressionError, match="line 3"):
        parse_long_form(f"A = 1\n\n{line}\n")
