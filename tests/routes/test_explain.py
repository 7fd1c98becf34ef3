"""The reports of `explain`, and how the command prints them."""

import json

import pytest
from click.testing import CliRunner

from evrouter.classad.parsing import ExpressionError
from evrouter.cli.explain import explain
from tests.routes.support import JOB, Configure, Explain, explained, job, one_route

CONFIG = """\
JOB_ROUTER_ROUTE_NAMES = Big Any
JOB_ROUTER_ROUTE_Big @=end
  REQUIREMENTS Owner == "user1" && RequestCpus > 8
@end
JOB_ROUTER_ROUTE_Any @=end
  REQUIREMENTS true
  # Twice what was asked for.
  EVALSET RequestMemory RequestMemory * 2
@end
"""


def test_failing_clauses_come_with_the_jobs_values() -> None:
    config = one_route('REQUIREMENTS Owner == "user1" && (RequestDisk < 9 && WantIt)')
    (route,) = explained(config, job())["routes"]
    assert not route["matches"]
    assert route["failing"] == [
        {
            "clause": "RequestDisk < 9",
            "value": "false",
            "attributes": {"RequestDisk": "DiskUsage", "DiskUsage": "5000"},
        },
        {"clause": "WantIt", "value": "undefined", "attributes": {"WantIt": None}},
    ]


def test_reports_are_valid_utf8() -> None:
    config = one_route("COPY Raw Other", JOB_ROUTER_SOURCE_JOB_CONSTRAINT='Raw == ""')
    ad = job(Raw='"\udcff"')
    report = explained(config, ad)
    for part in (report["source_constraint"], report["changes"]):
        assert rb"\\xff" in json.dumps(part, ensure_ascii=False).encode()


def test_changes_stop_at_the_error() -> None:
    config = one_route("SET A 1\nif $(MY.Owner)\nendif")
    report = explained(config, job())["changes"]
    assert report["changes"][-1]["attribute"] == "A"
    assert "user1 is not true, false" in report["error"]


def test_readable_output(configure: Configure) -> None:
    path = configure(CONFIG)
    output = CliRunner().invoke(explain, ["--ad", "-"], JOB, catch_exceptions=False).stdout
    assert output.startswith("Job 120.3 goes to route Any.\n")
    assert f"Route Big ({path}, line 3): does not match\n  RequestCpus > 8  is false\n" in output
    assert (
        "line 8: EVALSET RequestMemory RequestMemory * 2\n      RequestMemory: 2048 -> 4096"
        in output
    )
    assert "\x1b" not in output


def test_why_adds_the_reasons_to_json(explain_json: Explain) -> None:
    answer = explain_json(CONFIG, JOB + "JobStatus = 5\n", "--why")
    assert (answer["route"], answer["not_candidate"]) == (None, "it is held: no reason given")
    assert "JOB_ROUTER_ROUTE_NAMES" in explain_json("", JOB, "--why")["message"]


@pytest.mark.parametrize(
    ("text", "message"), [("", "no job"), (JOB + "\n" + JOB, "several jobs"), ("{}", "not valid")]
)
def test_a_bad_ad_file(text: str, message: str, configure: Configure) -> None:
    configure(CONFIG)
    with pytest.raises(ExpressionError, match=message):
        CliRunner().invoke(explain, ["--ad", "-"], text, catch_exceptions=False)


def test_an_attribute_that_refers_to_itself_is_shown_before_and_after() -> None:
    config = one_route('SET Sites strcat(Sites, ",b")')
    changes = explained(config, job(Sites='"a"'))["changes"]["changes"]
    [change] = [each for each in changes if each["attribute"] == "Sites"]
    assert (change["before"], change["after"]) == ('"a"', 'strcat(Sites,",b")')
