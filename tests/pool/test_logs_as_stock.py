"""Both routers write the same events, to a job's own logs and to `EVENT_LOG`."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import wait_until
from tests.support.hooks import GATE
from tests.support.routing import ROUTES, copy_of, events, finished, job, wait_for

ORDINARY = """
job_ad_information_attrs = Want, Owner Half Missing
+Half = 0.5
request_memory = 100
+CpusUsage = 0.25
+CpusProvisioned = 1
+MemoryUsage = 12
"""
WITH_GPUS = """
+ProvisionedResources = "Cpus Disk Memory GPUs"
+RequestGPUs = 1
+AssignedGPUs = "GPU-1"
+GPUsAverageUsage = 0.5
+GPUsMemoryUsage = 1234567890
+ActivationDuration = 3
"""
LOGS = {
    "text": ORDINARY,
    "xml": f"{ORDINARY}log_xml = true",
    "json": f"{ORDINARY}+UserLogUseXML = 2",
    "gpus": WITH_GPUS,
    "node": f'{ORDINARY}+DAGManNodesLog = "nodes.log"\n+DAGManNodesMask = "0,5,9"',
}
EVENT = re.compile(r"(?ms)^(?:\d{3} \(.*?^\.\.\.|<c>.*?^</c>|\{.*?^\})$")
# Figures that differ from run to run, and that the stock router leaves at zero.
VARYING = re.compile(r"Usr [\d :]+, Sys [\d :]+\d|(?<=\t)\d+(?=  -  )")
JOB = re.compile(r'\(\d+\.000\.000\)|\n *(<a n=)?"?Cluster[" ].*')
# The stock router leaves it out if the copy starts very soon.
COPY = re.compile(r"(on host: )[\d.]*|\n.*ExecuteHost.*")
REAL = re.compile(r"\d\.\d+E[+-]\d+")
TIME = re.compile(r"\d\d:\d\d:\d\d(\.\d{3})?")


def run_jobs(pool):
    """One job for each log that is evicted and completes, one removed, and one without a log."""
    gate = pool.script("gate", GATE)
    jobs = {
        name: pool.submit(job("run", extra=f"executable = {gate}\nlog = {name}.log\n{lines}"))[0]
        for name, lines in LOGS.items()
    }
    [jobs["removed"]] = pool.submit(job(extra=f"{ORDINARY}log = removed.log"))
    [jobs["unlogged"]] = pool.submit(job(extra="log ="))
    first = wait_for(pool, jobs["text"], JobStatus=2)["RoutedToJobId"]
    pool.run("condor_rm", first)
    copy_of(pool, jobs["text"], other_than=first)
    for name in LOGS:
        wait_for(pool, jobs[name], JobStatus=2)
    (pool.home() / "go").touch()
    for name in ("removed", "unlogged"):
        copy_of(pool, jobs[name])
        pool.run("condor_rm", jobs[name], user=pool.users[0])
    for each in jobs.values():
        finished(pool, each)
    files = {path.name: path.read_text() for path in pool.home().glob("*.log")}
    files["EventLog"] = pool.daemon_log("EventLog")
    return {
        (file, name): found
        for file, text in files.items()
        for name, each in jobs.items()
        if (found := routers_events(text, each))
    }


def routers_events(text, job_id):
    """The job's events after its submission, without what differs from run to run."""
    cluster, found = job_id.partition(".")[0], []
    for event in EVENT.findall(text):
        if re.search(rf'^\d+ \(0*{cluster}\.|"Cluster"(: |><i>){cluster}\b', event):
            event = TIME.sub(lambda match: re.sub(r"\d", "9", match[0]), VARYING.sub("0", event))
            event = COPY.sub(r"\1", JOB.sub("", event))
            found.append(comparable(event))
    return [event for event in found if "submit" not in str(event).lower()]


def comparable(event):
    """Text as it is, and attributes in any order."""
    if re.match(r"0[01]", event):
        return event
    lines = (line.rstrip(",") for line in event.splitlines())
    return sorted(REAL.sub(lambda match: str(float(match[0])), line) for line in lines)


@pytest.mark.main_path
@pytest.mark.parametrize(
    "settings",
    [
        "EVENT_LOG_JOB_AD_INFORMATION_ATTRS = JobStatus, Want",
        "DEFAULT_USERLOG_FORMAT_OPTIONS = utc, SUB_SECOND\nEVENT_LOG_FORMAT_OPTIONS = JSON UTC\n"
        "EVENT_LOG_JOB_AD_INFORMATION_ATTRS = Want\nEVENT_LOG_LOCKING = true",
        "DEFAULT_USERLOG_FORMAT_OPTIONS = XML LEGACY\nEVENT_LOG_USE_XML = true",
    ],
    ids=["defaults", "utc and json", "legacy and xml"],
)
def test_both_routers_write_the_same_events(make_pool, start_router, settings):
    config = f"{ROUTES}JOB_ROUTER_POLLING_PERIOD = 1\n{settings}"
    pools = [make_pool(config), make_pool(config)]
    pools[0].start_stock_router()
    start_router(pools[1])
    with ThreadPoolExecutor() as threads:
        theirs, ours = threads.map(run_jobs, pools)
    assert ours.keys() == theirs.keys()
    assert {("EventLog", "unlogged"), ("nodes.log", "node"), ("xml.log", "xml")} <= ours.keys()
    for log in ours:
        assert ours[log] == theirs[log], log
    assert "Partitionable Resources" in ours["gpus.log", "gpus"][-1]


def test_a_log_in_utc_has_no_local_time(make_pool, start_router):
    pool = make_pool(f"{ROUTES}DEFAULT_USERLOG_FORMAT_OPTIONS = UTC")
    start_router(pool, env={"TZ": "EAST-9"})
    finished(pool, pool.submit(job("run"))[0])
    stamps = re.findall(r"(?m)^\d{3} \S+ (\S+ \S+)Z ", (pool.home() / "job.log").read_text())
    seconds = [time.mktime(time.strptime(each, "%Y-%m-%d %H:%M:%S")) for each in stamps]
    assert len(seconds) == 3
    assert max(seconds) - min(seconds) < 600


def test_no_job_waits_for_an_event_log_that_cannot_be_written(make_pool, start_router):
    pool = make_pool(ROUTES)
    router = start_router(pool, env={"_CONDOR_EVENT_LOG": "/dev/null/EventLog"})
    [original] = pool.submit(job("run"))
    finished(pool, original)
    assert events(pool.home() / "job.log", original) == [0, 1, 5]
    wait_until(lambda: router.metric("evrouter_user_log_errors_total") == 2)
    assert "terminate event not written: cannot write to '/dev/null/EventLog'" in router.log
