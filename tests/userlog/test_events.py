"""HTCondor's own reader gets back what the job's ad said."""

import time
from pathlib import Path
from typing import Any

import htcondor2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evrouter.classad.ad import quote
from evrouter.classad.job import JobId
from evrouter.userlog.events import Kind
from tests.support.events import NOW, Format, text_of

JOB = JobId(1234, 5)

pytestmark = pytest.mark.parametrize("log_format", Format, ids=lambda value: value.name)


@pytest.fixture(scope="module")
def log(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("events") / "job.log"


def read_back(log: Path, log_format: Format, kind: Kind, **values: str) -> dict[str, Any]:
    """Also checks that the event is one event, and does not swallow the next."""
    following = text_of(Kind.EXECUTE, JobId(7, 0), log_format)
    log.write_bytes(text_of(kind, JOB, log_format, **values) + following)
    with htcondor2.JobEventLog(str(log)) as reader:
        event, last = reader.events(0)
    assert (event.type, event.cluster, event.proc, last.cluster) == (kind, *JOB, 7)
    return dict(event)


def test_execute_names_the_copy(log: Path, log_format: Format) -> None:
    event = read_back(log, log_format, Kind.EXECUTE, RoutedToJobId='"99.1"')
    assert event["ExecuteHost"] == "99.1"
    assert event["EventTime"] == time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(NOW))


@pytest.mark.parametrize("kind", [Kind.EVICT, Kind.TERMINATE])
def test_figures(log: Path, log_format: Format, kind: Kind) -> None:
    figures = {"RemoteUserCpu": "90061.5", "RemoteSysCpu": "1 + 1", "BytesSent": "4096.0"}
    event = read_back(log, log_format, kind, ExitCode="0", BytesRecvd="12.0", **figures)
    assert event["RunRemoteUsage"] == "Usr 1 01:01:01, Sys 0 00:00:02"
    assert (event["SentBytes"], event["ReceivedBytes"]) == (4096, 12)


@pytest.mark.parametrize("value", ["-5", '"text"', 'real("NaN")', 'real("INF")', "1 +", "{1}"])
def test_senseless_figures_count_as_zero(log: Path, log_format: Format, value: str) -> None:
    event = read_back(log, log_format, Kind.TERMINATE, RemoteUserCpu=value, BytesSent=value)
    assert event["TotalRemoteUsage"] == "Usr 0 00:00:00, Sys 0 00:00:00"
    assert event["TotalSentBytes"] == 0


def test_exit_code(log: Path, log_format: Format) -> None:
    event = read_back(log, log_format, Kind.TERMINATE, ExitBySignal="false", ExitCode="3")
    assert (event["TerminatedNormally"], event["ReturnValue"]) == (True, 3)


def test_signal_outweighs_an_earlier_exit_code(log: Path, log_format: Format) -> None:
    outcome = {"ExitBySignal": "true", "ExitSignal": "9", "ExitCode": "0"}
    event = read_back(log, log_format, Kind.TERMINATE, **outcome)
    assert (event["TerminatedNormally"], event["TerminatedBySignal"]) == (False, 9)


def test_an_unknown_outcome_is_no_success(log: Path, log_format: Format) -> None:
    assert read_back(log, log_format, Kind.TERMINATE)["TerminatedNormally"] is False


def test_hold(log: Path, log_format: Format) -> None:
    hold = {"HoldReason": '"no room"', "HoldReasonCode": "26", "HoldReasonSubCode": "-2"}
    event = read_back(log, log_format, Kind.HOLD, **hold)
    assert [event[name] for name in hold] == ["no room", 26, -2]


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        (
            "x\n...\n005 (001.000.000) 01/02 09:18:40 Job",
            "x|...|005 (001.000.000) 01/02 09:18:40 Job",
        ),
        ("caf\udce9\r\x1b!", "caf?  !"),
        ("...", "..."),
        ("</s></a></c><c> &amp; <!--", "</s></a></c><c> &amp; <!--"),
        ('"} {"Cluster": 1', '"} {"Cluster": 1'),
        ("/Expr(1 + 1)/", "/Expr(1 + 1)/"),
        ("C:\\new Zürich 🚀", "C:\\new Zürich 🚀"),
    ],
)
def test_a_reason_stays_text(log: Path, log_format: Format, reason: str, expected: str) -> None:
    assert read_back(log, log_format, Kind.ABORT, RemoveReason=quote(reason))["Reason"] == expected


@given(reason=st.text() | st.text('\n\r.<>/c&;"\\{} '))
def test_no_reason_breaks_the_event(log: Path, log_format: Format, reason: str) -> None:
    event = read_back(log, log_format, Kind.HOLD, HoldReason=quote(reason), HoldReasonCode="3")
    assert event["HoldReasonCode"] == 3


def test_resources(log: Path, log_format: Format) -> None:
    figures = {
        "CpusUsage": "0.25",
        "RequestCpus": "1 + 1",
        "MemoryUsage": "1234567890",
        "RequestGPUs": "1",
        "AssignedGPUs": '"GPU-1"',
        "RequestMemory": "80.0",
    }
    listed = '"Cpus, Memory GPUs"'
    slot = {f"{name}Provisioned": "4" for name in ("Cpus", "Memory", "GPUs")}
    event = read_back(
        log, log_format, Kind.TERMINATE, ProvisionedResources=listed, **figures | slot
    )
    read = {name.lower(): value for name, value in event.items()}
    assert [read[name.lower()] for name in figures] == [0.25, 2, 1234567890, 1, "GPU-1", 80]


def information(log: Path, log_format: Format, names: str, **values: str) -> dict[str, Any]:
    values["JobAdInformationAttrs"] = quote(names)
    log.write_bytes(text_of(Kind.TERMINATE, JOB, log_format, **values))
    with htcondor2.JobEventLog(str(log)) as reader:
        events = list(reader.events(0))
    assert [(e.type, e.cluster, e.proc) for e in events] == [(5, *JOB), (28, *JOB)]
    return dict(events[1])


def test_information_has_the_simple_values(log: Path, log_format: Format) -> None:
    values = {"A": "1 + 1", "B": "0.5", "C": "true", "D": '"x"', "E": "{1}", "F": 'real("NaN")'}
    event = information(log, log_format, "A,B C, D E F Missing", ExitCode="3", **values)
    assert [event.get(name) for name in values] == [2, 0.5, True, "x", None, None]
    assert (event["TriggerEventTypeNumber"], event["ReturnValue"]) == (5, 3)


def test_no_name_makes_an_event_another_jobs(log: Path, log_format: Format) -> None:
    names = 'cluster Proc EventTypeNumber MyType is a"b ... </c>'
    values = dict.fromkeys([*names.split(), "ClusterProvisioned", "ProcProvisioned"], "9")
    information(log, log_format, names, ProvisionedResources=quote(names), **values)


@given(text=st.text() | st.text('\n\r.<>/c&;"\\{} '))
def test_no_value_breaks_the_information(log: Path, log_format: Format, text: str) -> None:
    assert information(log, log_format, "Note After", Note=quote(text), After="1")["After"] == 1


def test_information_is_bounded(log_format: Format) -> None:
    names = [f"A{number}" for number in range(1000)]
    values = dict.fromkeys(names, quote("x" * 10_000))
    listed = quote(" ".join(names))
    assert len(text_of(Kind.HOLD, JOB, log_format, JobAdInformationAttrs=listed, **values)) < 70_000
