"""A hook's function can be tested with no pool, and its ads keep what it does not touch."""

import math
import runpy
from pathlib import Path

import hypothesis.strategies
import pytest

from evrouter import hooklib
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import parse_long_form

EXAMPLES = Path(__file__).parents[2] / "deploy/hooks"
TEXT = 'A = "say \\"hi\\""\nb = -3\nC = 2.5E+3\nD = TRUE\nE = undefined\n'
TEXT += 'F = "a" == "b"\nG = "\udce9"\n'


def test_an_example_is_a_plain_function(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOKINGS", str(tmp_path))
    book_machine = runpy.run_path(str(EXAMPLES / "book_machine.py"))["book_machine"]
    assert book_machine(hooklib.Ad(ClusterId=1, ProcId=0))["Booking"] == f"{tmp_path}/machine-1.0"
    with pytest.raises(hooklib.Refuse, match="100 cores"):
        book_machine(hooklib.Ad(RequestCpus=100))


def test_values_are_python_values_and_text_is_kept():
    ad = hooklib.Ad.parse(TEXT)
    expression = hooklib.Expression('"a" == "b"')
    assert [ad[name] for name in "aBcdefg"] == [
        'say "hi"',
        -3,
        2500.0,
        True,
        None,
        expression,
        "\udce9",
    ]
    assert str(ad) == TEXT
    assert dict(hooklib.Ad.parse(str(hooklib.Ad(ad)))) == dict(ad)


@hypothesis.given(hypothesis.strategies.text('a "\\$;=', max_size=8))
def test_a_users_text_stays_one_string(text):
    ad = parse_long_form(str(hooklib.Ad(A=text)))
    assert Evaluator().scalar(Expression("A"), ad) == text == hooklib.Ad(A=text)["A"]


@pytest.mark.parametrize("values", [{"A": "x\nOwner = 1"}, {"A B": 1}, {"A": [1]}, {"A": math.nan}])
def test_what_no_ad_can_hold_is_refused(values):
    with pytest.raises((ValueError, TypeError)):
        hooklib.Ad(values)
