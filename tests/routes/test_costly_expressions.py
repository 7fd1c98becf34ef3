"""No job's expression stalls the router, and one that tries spoils no other."""

import os
import pickle

import pytest

from evrouter.classad import syntax
from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator, NotQuickError
from evrouter.classad.expression import Expression
from evrouter.classad.value import TOO_COSTLY
from evrouter.routes.plan import match, prepare
from evrouter.workers.evaluation import Guard
from tests.routes.support import JOB_ID, context_of, explained, job, one_route
from tests.support.bombs import BOMBS, chain, nested

MATCH = Expression('regexp("^a", Site)')
QUICK = Evaluator(None)


@pytest.mark.parametrize("bomb", BOMBS)
def test_an_explosion_is_never_tried_on_the_loop_and_is_stopped_elsewhere(bomb):
    with pytest.raises(NotQuickError):
        QUICK.value(Expression("A0"), job(**BOMBS[bomb]))
    # The newest library gives up on some by itself, after a third of a second.
    assert Evaluator(Guard()).value(Expression("A0"), job(**BOMBS[bomb])).text == "error"


def test_one_ad_has_one_explosion(monkeypatch):
    forks, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: forks.append(1) or fork())
    evaluator, ad = Evaluator(Guard()), job(**BOMBS["replaceAll"])
    assert all(evaluator.value(Expression(f"A0 + {n}"), ad) is TOO_COSTLY for n in range(50))
    assert len(forks) == 1


def test_a_large_ad_is_not_even_parsed_on_the_loop():
    context = context_of(one_route("SET X $(MY.Sites)"), QUICK)
    ad = job(Sites="{" + "1," * 20_000 + "1}")
    with pytest.raises(NotQuickError):
        match(ad, context)
    with pytest.raises(NotQuickError):
        prepare(JOB_ID, ad, "Main", False, None, context)


def test_what_a_worker_has_learnt_spares_the_next_job_the_trip():
    here, worker = Evaluator(None), Evaluator()
    assert worker.holds(MATCH, job(Site='"a1"'))
    here.values.learn(pickle.loads(pickle.dumps(worker.values.entries())))
    assert here.holds(MATCH, job(Site='"a1"', Other="1"))
    with pytest.raises(NotQuickError):
        here.holds(MATCH, job(Site='"b1"'))


def test_no_later_route_gets_a_job_that_an_earlier_one_could_not_test():
    routes = {"JOB_ROUTER_ROUTE_NAMES": "Main Rest", "JOB_ROUTER_ROUTE_Rest": "REQUIREMENTS true"}
    context = context_of(one_route("REQUIREMENTS A0 > 0", **routes), Evaluator(Guard()))
    assert list(match(job(), context).routes) == ["Rest"]
    assert match(job(**BOMBS["replaceAll"]), context).routes == {}


def test_sound_expressions_have_the_same_value_under_a_guard():
    ad = job(Name='"caf\udce9"', Sizes="{1, 2.5}", Inner="[a = 2; b = a * a]")
    values = ['eval("Name")', "Sizes[1]", "Inner.b", "member(1, Sizes)", "Inner.c"]
    scalar = Evaluator(Guard()).scalar
    assert [scalar(Expression(each), ad) for each in values] == ["caf\udce9", 2.5, 4, True, None]
    assert scalar(Expression("size(A0)"), job(**chain(10, "strcat({0}, {0})"))) == 1024
    assert scalar(Expression("B"), Ad.of({"B": "C ?: 1", "C": "false && B"})) is False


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
def test_no_plain_call_repeats_the_work_of_its_arguments(form):
    for innermost in ("1", '"\\""', "undefined"):
        ad = Ad.of({"A": nested(100, form, innermost)})
        assert len(QUICK.value(Expression("A"), ad).text) < 200


@pytest.mark.parametrize(
    "config",
    [
        *map(one_route, ["EVALSET X A0", "EVALMACRO x A0", "SET X $EVAL(A0)", "SET X $INT(MY.A0)"]),
        one_route(
            "",
            JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES="T",
            JOB_ROUTER_TRANSFORM_T="REQUIREMENTS A0 > 0\nSET X 1",
        ),
    ],
)
def test_a_route_fails_rather_than_use_a_value_that_was_not_computed(config):
    context = context_of(config, Evaluator(Guard()))
    failure = prepare(JOB_ID, job(**BOMBS["replaceAll"]), "Main", False, None, context)
    assert "too much time or memory" in failure.reason


def test_explain_names_the_cause():
    config = one_route("", JOB_ROUTER_SOURCE_JOB_CONSTRAINT="A0 > 0")
    report = explained(config, job(**BOMBS["replaceAll"]), Evaluator(Guard()))
    assert "too much time or memory" in report["source_constraint"]["failing"][0]["value"]
