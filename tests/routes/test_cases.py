"""Configurations whose answers were recorded from the stock router."""

import json
from pathlib import Path

import pytest

from evrouter.config.load import load_config
from evrouter.routes.lint.whole_table import lint
from tests.routes.support import CASES, Explain

SAME = sorted((CASES / "same").iterdir())
MISTAKES = CASES / "mistakes"
DIFFERS = sorted((CASES / "differs").iterdir())

# The route and some attributes, or None where the configuration is refused.
MEANT: dict[str, tuple[str, dict[str, str]] | None] = {
    "23": ("Main", {"PastedSaid": r'"say \"hi\""'}),
    "24": ("Main", {"Pasted": '"run-$(colour)-$$(Name)"'}),
    "36": ("ByTarget", {"PostTarget": "true", "RouteName": '"ByTarget"'}),
    "37": ("Main", {}),
    "38": ("Main", {}),
    "40": ("Good", {}),
    "41": ("Main", {}),
    "95": None,
    "96": None,
}


def read(case: Path, name: str) -> str:
    return (case / name).read_text("utf-8")


@pytest.mark.parametrize("case", SAME, ids=lambda case: case.name)
def test_same_as_stock(case: Path, explain_json: Explain) -> None:
    answer = explain_json(read(case, "config"), read(case, "job.ad"))
    assert answer == json.loads(read(case, "expected.json"))


@pytest.mark.parametrize("case", DIFFERS, ids=lambda case: case.name)
def test_does_what_was_meant_and_says_so(case: Path, explain_json: Explain) -> None:
    answer = explain_json(read(case, "config"), read(case, "job.ad"))
    stock = json.loads(read(case, "expected.json"))
    messages = " ".join(finding.message for finding in lint(load_config()))
    if meant := MEANT[case.name[:2]]:
        assert answer["route"] == meant[0]
        assert not stock["ad"] or answer["ad"] == stock["ad"] | meant[1]
        assert "stock router" in messages
    else:
        assert answer == {"error": True}
        assert "`if` takes no expression" in messages


@pytest.mark.parametrize(
    ("name", "severity", "words"),
    [
        ("invalid-system-policy", "advice", "SYSTEM_PERIODIC_HOLD is ignored"),
        ("missing-map-file", "error", "cannot read /nonexistent/teams.map"),
        ("policy-name", "advice", "did you mean PeriodicRemove?"),
        ("universe-hides-variable", "advice", "$(TargetUniverse) is empty for the jobs of Farm"),
        ("unknown-function", "error", "no function regex()"),
    ],
)
def test_a_mistake_has_stock_effect_and_is_named(name, severity, words, explain_json):
    case = MISTAKES / name
    answer = explain_json(read(case, "config"), read(case, "job.ad"))
    assert answer == json.loads(read(case, "expected.json"))
    [finding] = lint(load_config())
    assert finding.severity == severity and words in finding.message


@pytest.mark.parametrize("name", ["13-macros-expand-late", "32-continuations-comments"])
def test_windows_line_ends_and_tabs(name: str, explain_json: Explain) -> None:
    case = CASES / "same" / name
    config = read(case, "config").replace("\n  ", "\n\t").replace("SET ", "set\t")
    job = "\ufeff" + read(case, "job.ad").replace(" = ", "\t=\t")
    answer = explain_json(config.replace("\n", "\r\n"), job.replace("\n", "\r\n"))
    assert answer == json.loads(read(case, "expected.json"))
