"""References that multiply are refused, and all others are followed."""

from evrouter.ads.ad import Ad
from evrouter.ads.expression import Expression


def chain(levels, step):
    links = {f"A{n}": step.format(f"A{n + 1}") for n in range(levels)}
    return Ad.of(links | {f"A{levels}": '"x"'})


def test_doubling_references_are_an_error_past_the_limit():
    assert Expression("size(A0)").evaluate(chain(10, "strcat({0}, {0})")) == 1024
    assert Expression("isError(A0)").evaluate(chain(60, "strcat({0}, '{0}')")) is None


def test_a_long_chain_and_a_loop_are_left_to_the_evaluator():
    assert Expression("A0").evaluate(chain(300, "{0}")) == "x"
    assert Expression("B").evaluate(Ad.of({"B": "C ?: 1", "C": "false && B"})) is False
