"""Each recipe, and all together, with 500 jobs, a DAG and a second user, at default limits."""

import time
from collections import Counter
from typing import NamedTuple

import pytest

from tests.deploy.recipe_site import RECIPES, SECOND_POOL, Site, description, home_pool
from tests.harness import wait_until

pytestmark = [pytest.mark.two_accounts, pytest.mark.timeout(900)]

JOBS = 500
OF_SECOND_USER = 25  # more than a schedd offers in a cycle
DAG = "JOB A node.sub\nJOB B node.sub\nPARENT A CHILD B\n"
FRESH, FPGA, SCRATCH = (f"+Want{what} = true\n" for what in ("FreshMachine", "Fpga", "Scratch"))
OVERFLOW, ELSEWHERE = "+WantOverflow = true\n", '+ScheddHostName = "ap2"\n'
# When DAGMan exits, the schedd removes a completed node that has yet to leave the queue.
STATUS = 'regexp("OtherJobRemoveRequirements", RemoveReason ?: "") ? LastJobStatus : JobStatus'


class Kind(NamedTuple):
    """Lines of a submit file, and what must become of the job."""

    lines: str
    rule: str | None = None
    machine: str | None = None  # None is any
    route: str | None = None  # that makes its copy


ABROAD = Kind(OVERFLOW + "requirements = TARGET.InSecondPool", route="Overflow")
PLAIN = Kind('requirements = Machine == "node1"')
# The kinds of job that the first user submits, and those of the second.
CASES = {
    "pin-user": ([Kind("", "PinUser", "node2")], [PLAIN]),
    "ordered-rules": (
        [Kind("request_cpus = 8", "ManyCores", "node2")],
        [Kind("request_cpus = 8\nrequest_memory = 32768", "BigMemory", "node1"), PLAIN],
    ),
    "machine-properties": (
        [Kind(SCRATCH, "Scratch", "node2"), Kind(FPGA, "Fpga", "node2")],
        [Kind(SCRATCH, "Scratch", "node2"), PLAIN],
    ),
    "by-origin": ([Kind("", "FromHost", "node1")], [Kind(ELSEWHERE, "FromDomain", "node2")]),
    "avoid-last-machines": (
        [Kind(FRESH, route="FreshMachine")],
        [Kind(FRESH, route="FreshMachine"), PLAIN],
    ),
    "overflow": ([ABROAD], [ABROAD, PLAIN]),
    "all": (
        [
            Kind(ELSEWHERE + FRESH, "PinUser", "node2", "FreshMachine"),
            Kind(ELSEWHERE + OVERFLOW, "PinUser", "node2"),
            Kind(FRESH + FPGA, "Fpga", "node2", "FreshMachine"),
            Kind(ELSEWHERE + "request_memory = 32768", "BigMemory", "node1"),
            Kind("request_cpus = 8", "FromHost", "node1"),
        ],
        [
            ABROAD._replace(lines=ELSEWHERE + ABROAD.lines),
            Kind(ELSEWHERE + FRESH + OVERFLOW, route="FreshMachine"),
            Kind(SCRATCH, "Scratch", "node2"),
            Kind(ELSEWHERE + PLAIN.lines),
        ],
    ),
}


@pytest.fixture
def pool(condor):
    with home_pool(condor) as pool:
        yield pool


@pytest.mark.parametrize("case", [*RECIPES, "all"])
def test_every_job_runs_once_where_it_should(case, pool, make_pool, start_router):
    recipes, pools, edits = RECIPES if case == "all" else [case], [pool], {}
    if "overflow" in recipes:
        pools.append(make_pool(SECOND_POOL, startds=1))
        edits |= {"/var/lib/condor-overflow": str(pools[1].dir), "> 1200": "> 1"}
    if "by-origin" in recipes:
        edits["ap1.example.org"] = "localhost"
    if case == "by-origin":
        edits["physics.example.org"] = "localhost"
    Site(pool, start_router).install(*recipes, edits=edits)

    (alice, bob), (first, second) = pool.users[:2], CASES[case]
    (pool.home(alice) / "node.sub").write_text(describe(first[0], 0) + "queue\n")
    (pool.home(alice) / "work.dag").write_text(DAG)
    pool.run("condor_submit_dag", "work.dag", user=alice)
    kinds = [*first, *second]
    expected = Counter({0: 2})
    for number, kind in enumerate(kinds):
        user, count = (alice, JOBS // len(first)) if number < len(first) else (bob, OF_SECOND_USER)
        expected[number] += len(pool.submit(describe(kind, number), user, count))
    wait_while_jobs_finish(pools)

    assert history(pool, "JobUniverse == 7", "ExitCode") == [["0"]]
    submitted = history(pool, "RoutedBy is undefined && Kind >= 0", "Kind", STATUS, "ExitCode")
    assert Counter(map(tuple, submitted)) == {(str(n), "4", "0"): c for n, c in expected.items()}
    columns = ("Kind", "NumJobStarts", "EvrouterEditedBy", "LastRemoteHost", "RouteName")
    runs = [
        row
        for each in pools
        for row in history(each, "Kind >= 0 && isString(LastRemoteHost)", *columns)
    ]
    assert Counter(int(row[0]) for row in runs) == expected
    for number, starts, rule, slot, route in runs:
        kind = kinds[int(number)]
        assert (starts, rule, route) == ("1", kind.rule or "undefined", kind.route or "undefined")
        assert kind.machine in (None, slot.partition("@")[2])


def describe(kind, number):
    prefers = "node2" if kind.machine == "node1" else "node1"
    return description(prefers, f"{kind.lines}\n+Kind = {number}\nshould_transfer_files = no")


def history(pool, constraint, *columns):
    found = pool.run("condor_history", "-constraint", constraint, "-af", *columns)
    return [line.split() for line in found.stdout.splitlines()]


def wait_while_jobs_finish(pools):
    """A stall fails after 90 s, however slow the machine is."""

    def queued():
        time.sleep(1)
        return [each.run("condor_q", "-allusers", "-af:j", "Owner").stdout for each in pools]

    left = queued()
    while any(left):
        [left] = wait_until(lambda last=left: (now := queued()) != last and [now], 90)
