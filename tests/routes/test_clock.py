"""A job gets a timer only if the clock can change its answer, and then at the right moment."""

import math
from random import Random

import pytest

from evrouter.classad.ad import Ad
from evrouter.classad.clock import FOR_EVER, Clock, Until
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression

NOW = 1_800_000_000
AD = Ad.of(
    {"QDate": str(NOW - 100), "Site": '"a"', "Age": "time() - QDate", "Old": "Age > 600"}
    | {"Same": "Old", "Text": '"1"'}
)


def until(text, ad=AD, now=NOW):
    clock = Clock(ad, Evaluator(), now, 10)
    clock.test(Expression(text))
    return clock.until


@pytest.mark.parametrize(
    "text",
    [
        "time() - QDate > 600",
        "600 < time() - QDate",
        "time() > QDate + 10 * 60",
        "QDate + 601 <= CurrentTime",
        "!(time() - MY.QDate <= 600)",
        "(time() - TARGET.QDate - 1) / 60 >= 10",
        "-(QDate - time()) * 2 > 1200",
        "int((time() - QDate) / 601.0) > 0",
        "(time() - QDate > 600) is true",
        "Age > 600",
        "Same",
        'Site == "a" && (Missing =?= 1 || Old)',
        'stringListMember(Site, "a,b") && Old =?= true',
        "ifThenElse(Old, 1, 0) == 1",
        'Site == "a" ? Old : false',
    ],
)
def test_the_moment_is_found_however_it_is_spelt(text):
    assert until(text) == Until(NOW + 501)


@pytest.mark.parametrize(
    "text",
    [
        'Site == "b" && Old',
        'Old && Missing && Site == "a"',
        '(Site == "b" && Old) || (Site == "c" && time() % 2 == 0)',
        "time() - Missing > 600",
        "time() - QDate > 50",
        "Site",
    ],
)
def test_an_answer_that_cannot_change_needs_no_timer(text):
    assert until(text) == FOR_EVER


@pytest.mark.parametrize("text", ["time() % 86400 < 3600", 'formatTime(time(), "%a") == "Sun"'])
def test_jobs_that_agree_on_what_is_read_share_a_watch(text):
    both = [until(f"QDate > 0 && {text}", AD.with_values({"QDate": str(n)})) for n in (1, 2)]
    assert both[0] == both[1]
    assert (both[0].time, len(both[0].watches)) == (math.inf, 1)


@pytest.mark.parametrize("text", ["random(10) == 0", "eval(Text) == 2", "size(MY) > 900"])
def test_chance_and_expressions_that_can_read_anything_are_tried_each_period(text):
    assert until(text) == Until(NOW + 10)


def term(rng, depth):
    if not depth:
        return rng.choice(["time()", "time() - QDate", "Age", "QDate", "7", "-3", "2.5", "Missing"])
    a, b = term(rng, depth - 1), term(rng, rng.randrange(depth))
    forms = ["{} + {}", "{} - {}", "({}) * 3 - {}", "({}) / 7 - ({})", "({}) % 11 + {}"]
    return rng.choice([*forms, "floor({}) - -({})", "({}) * ({})", "({}) / -2.0 + {}"]).format(a, b)


def condition(rng, depth):
    if not depth:
        comparison = rng.choice(["<", "<=", ">", ">=", "==", "!=", "is", "=!="])
        return f"{term(rng, rng.randrange(3))} {comparison} {rng.randrange(90, 160)}"
    forms = ["{} && {}", "{} || {}", "!({}) && {}", "!({} && {})", "({}) ? ({}) : false"]
    return rng.choice(forms).format(condition(rng, depth - 1), condition(rng, rng.randrange(depth)))


def test_no_answer_changes_before_it_is_due():
    """HTCondor's own evaluator is asked for each second, with the time written in."""
    rng, evaluator, solved = Random(1), Evaluator(), 0
    for _ in range(600):
        text = condition(rng, rng.randrange(3))
        found = until(text)
        if found.watches:
            continue
        solved += found.time < NOW + 60
        timeless = Expression(text.replace("time()", "Now"))
        answers = {
            evaluator.holds(timeless, AD.with_values({"Now": str(now), "Age": "Now - QDate"}))
            for now in range(NOW, int(min(found.time, NOW + 60)))
        }
        assert len(answers) == 1, text
    assert solved > 30


@pytest.mark.parametrize(
    ("text", "attributes"),
    [
        ("Long < 0", {"Long": "time()" + "+1" * 900}),
        ("||".join(["Part"] * 900), {"Part": "time() % 7" + "+1" * 500}),
        ("Loop > 0", {"Loop": "Loop + time()"}),
    ],
    ids=["deep", "wide", "endless"],
)
def test_an_intricate_expression_is_watched_whole(text, attributes):
    [watch] = until(text, Ad.of(attributes)).watches
    assert watch.expression.text == text
