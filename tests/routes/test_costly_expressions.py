"""No job's expression stalls the router, and one that tries spoils no other."""

import os
import signal

import pytest

from evrouter.ads import expression, syntax
from evrouter.ads.ad import Ad, quote
from evrouter.ads.expression import Expression, owners_wait
from evrouter.ads.rations import Rations
from evrouter.ads.sandbox import Sandbox
from evrouter.ads.value import TOO_COSTLY
from evrouter.routes.explain import apply_route, explain_routes
from evrouter.routes.rewrite import TransformError
from evrouter.routes.table import build_table
from tests.routes.support import JOB_ID, one_route
from tests.support.bombs import BOMBS, chain, nested
from tests.support.processes import descendants

MATCH = Expression('regexp("^a", Site)')


@pytest.fixture(autouse=True)
def fresh_rations(monkeypatch):
    monkeypatch.setattr(expression, "_rations", rations := Rations())
    yield
    rations.sandbox.close()


@pytest.fixture
def asked(monkeypatch):
    """The seconds that each evaluation in the sandbox was allowed."""
    limits, evaluate = [], Sandbox.evaluate
    monkeypatch.setattr(Sandbox, "evaluate", lambda *a: limits.append(a[-1]) or evaluate(*a))
    return limits


def owned(owner, values):
    return Ad.of({"Owner": quote(owner), "JobUniverse": "5", **values})


@pytest.mark.parametrize("bomb", BOMBS)
def test_an_explosion_is_stopped_and_the_owners_next_job_is_served(bomb, asked):
    # The newest library gives up on some by itself, after a third of a second.
    assert Expression("A0").value(owned("ann", BOMBS[bomb])).text == "error"
    assert len(asked) == 1
    assert MATCH.holds(owned("ann", {"Site": quote(f"a {bomb}")}))


def test_one_look_at_a_job_has_one_explosion_and_debts_make_only_the_owner_wait(asked):
    bob = owned("bob", BOMBS["replaceAll"])
    for _ in range(12):
        ad = owned("ann", BOMBS["replaceAll"])
        assert all(Expression(f"A0 + {route}").value(ad) is TOO_COSTLY for route in range(50))
    assert len(asked) == 12
    assert asked[0] > 1 > 0.1 > min(asked)
    assert owners_wait(ad) > 0 == owners_wait(bob)


def test_no_later_route_gets_a_job_that_an_earlier_one_could_not_test():
    routes = {"JOB_ROUTER_ROUTE_NAMES": "Main Rest", "JOB_ROUTER_ROUTE_Rest": "REQUIREMENTS true"}
    table = build_table(one_route("REQUIREMENTS A0 > 0", **routes))
    assert [route.name for route in table.matching(owned("ann", {}))] == ["Rest"]
    assert table.matching(owned("ann", BOMBS["replaceAll"])) == []


def test_a_transform_that_could_not_be_tested_fails_the_route():
    shared = {"JOB_ROUTER_TRANSFORM_T": "REQUIREMENTS A0 > 0\nSET X 1"}
    table = build_table(one_route("", JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES="T", **shared))
    with pytest.raises(TransformError, match="too much time or memory"):
        apply_route(table, table.routes[0], JOB_ID, owned("ann", BOMBS["replaceAll"]))


def test_sound_expressions_have_the_same_value_in_the_sandbox(asked):
    ad = owned("ann", {"Name": '"caf\udce9"', "Sizes": "{1, 2.5}", "Inner": "[a = 2; b = a * a]"})
    values = ['eval("Name")', "Sizes[1]", "Inner.b", "member(1, Sizes)", "Inner.c"]
    assert [Expression(each).evaluate(ad) for each in values] == ["caf\udce9", 2.5, 4, True, None]
    assert Expression("size(A0)").evaluate(owned("ann", chain(10, "strcat({0}, {0})"))) == 1024
    assert Expression("B").evaluate(Ad.of({"B": "C ?: 1", "C": "false && B"})) is False
    assert len(asked) == 7


@pytest.mark.parametrize(
    "form",
    [
        *(
            f"{name}({{0}}{rest})"
            for name in sorted(syntax.PLAIN_FUNCTIONS)
            for rest in ("", ", 1")
        ),
        *("ifThenElse({0}, 1, 2)", "ifThenElse(1, {0}, 2)", "({0} ?: 1)", "({0} ? 1 : 2)"),
    ],
)
def test_no_plain_call_repeats_the_work_of_its_arguments(form, asked):
    for innermost in ("1", '"\\""', "undefined"):
        ad = Ad.of({"A": nested(100, form, innermost)})
        assert len(Expression("A").value(ad).text) < 200
    assert asked == []


def test_a_sandbox_that_was_killed_costs_no_result():
    before = set(descendants(os.getpid()))
    assert MATCH.holds(owned("ann", {"Site": '"a1"'}))
    [child] = set(descendants(os.getpid())) - before
    os.kill(child, signal.SIGKILL)
    assert MATCH.holds(owned("ann", {"Site": '"a2"'}))


@pytest.mark.parametrize(
    "line", ["EVALSET X A0", "EVALMACRO x A0", "SET X $EVAL(A0)", "SET X $INT(MY.A0)"]
)
def test_a_route_fails_rather_than_use_a_value_that_was_not_computed(line):
    table, ad = build_table(one_route(line)), owned("ann", BOMBS["replaceAll"])
    with pytest.raises(TransformError, match="too much time or memory"):
        apply_route(table, table.routes[0], JOB_ID, ad)


def test_explain_names_the_cause():
    table = build_table(one_route("", JOB_ROUTER_SOURCE_JOB_CONSTRAINT="A0 > 0"))
    report = explain_routes(table, JOB_ID, owned("ann", BOMBS["replaceAll"]))
    assert "too much time or memory" in report["source_constraint"]["failing"][0]["value"]
