"""Harder shapes of work, for evrouter alone. Each returns its figures by title."""

import os
import pwd
import re
import subprocess
import sys
import threading
import time
from functools import partial

from tests.bench.against_stock import HELD
from tests.bench.meters import CpuShare, QueueLog, Submits, memory_mb
from tests.bench.site import CONFIG, EVROUTER, idle_job, large_queue, site
from tests.harness import Pool, find_condor, wait_until
from tests.harness.accounts import make_folder
from tests.support.hooks import add_hooks
from tests.support.routing import IMPERSONATE, copy_of, job, route


def _stall(place, title):
    """The upper edge of the highest occupied bucket of the loop's lag."""
    name = "evrouter_event_loop_lag_seconds_bucket"
    buckets = {float(s.labels["le"]): s.value for s in place.router.samples() if s.name == name}
    worst = min(edge for edge, count in buckets.items() if count == max(buckets.values()))
    return {f"{title}: longest stall of the loop, at most, ms": 1000 * worst}


def _wait(place, metric, value, **labels):
    wait_until(lambda: time.sleep(0.2) or place.router.metric(metric, **labels) == value, 1200)


def _seconds(action):
    started = time.monotonic()
    action()
    return time.monotonic() - started


def _burst(title, config, description, count=2000):
    with site(EVROUTER, config) as place:
        place.start_router()
        originals = place.pool.submit(description, count=count)
        return {f"{title}, jobs/s": place.release_rate(originals)} | _stall(place, title)


def reactions():
    """From the start of a user's command until the copy is submitted or removed."""
    with site(EVROUTER, queue=large_queue) as place:
        place.start_router()
        time.sleep(10)
        pool, log = place.pool, place.pool.dir / "spool/job_queue.log"

        def until_logged(start, pattern):
            while not (found := re.search(pattern, _read_from(log, start))):
                time.sleep(0.002)
            return found

        def reaction(command, job_id, pattern, *more):
            start = log.stat().st_size
            return _seconds(
                lambda: pool.run(command, job_id, *more) and until_logged(start, pattern)
            )

        seconds = {
            "condor_rm": [],
            "condor_hold": [],
            "condor_qedit": [],
            "the end of spooling": [],
        }
        for command in ("condor_rm", "condor_hold") * 5:
            [original] = pool.submit(idle_job("nothing"))
            routed = f'RoutedFromJobId "{original}"'
            seconds["condor_qedit"].append(
                reaction("condor_qedit", original, routed, 'Want="wait"')
            )
            copy = copy_of(pool, original)
            seconds[command].append(reaction(command, original, f"103 {copy} JobStatus 3"))
        for _ in range(5):
            start = log.stat().st_size
            [original] = pool.submit(idle_job(), spool=True)
            until_logged(start, f"103 {original} JobStatus 1")
            wait = partial(until_logged, start, f'RoutedFromJobId "{original}"')
            seconds["the end of spooling"].append(_seconds(wait))
        return {
            f"100,000 jobs: reaction to {k}, worst, ms": 1000 * max(v) for k, v in seconds.items()
        }


def _read_from(path, start):
    with path.open(errors="replace") as file:
        file.seek(start)
        return file.read()


def long_route():
    step = """
  tmp{n} = $(MY.RequestMemory:1) + {n}
  EVALMACRO size{n} = $(tmp{n}) * 2
  if defined MY.Want
    EVALSET Size{n} $(size{n}) + size(Args)
  else
    DEFAULT Size{n} 0
  endif
  COPY /^Request(Cpus|Disk)$/ Old{n}\\1"""
    body = "".join(step.format(n=n) for n in range(25))
    return _burst("A route of 200 lines", route("long", body), idle_job("long", HELD))


def many_routes():
    routes = "".join(
        route(f"r{n}", requirements=f"Lot == {n} && size(Args) > 0") for n in range(50)
    )
    lot = "lot = $(Process) % 50\n+Lot = $INT(lot)\n"
    return _burst("50 routes", routes, idle_job("lot", HELD + lot))


def large_ads():
    lines = "".join(f'+Blob{n} = "$(Process) {"x" * 500}"\n' for n in range(100))
    return _burst("Ads of 50 KB, all different", "", idle_job(extra=HELD + lines), 1000)


def in_place():
    body = 'EditJobInPlace = true\nSET Want "done"\nSET Site "here"\nEVALSET Twice ProcId * 2'
    with site(EVROUTER, route("edit", body)) as place:
        place.start_router()
        place.pool.submit(idle_job("edit", HELD), count=2000)
        started = time.monotonic()
        place.pool.run("condor_release", "-all")
        _wait(place, "evrouter_jobs_routed_total", 2000)
        return {"EditJobInPlace, one value different, jobs/s": 2000 / (time.monotonic() - started)}


_WIDEN = """EditJobInPlace = true
EditOnce = true
EVALSET DESIRED_SITES strcat(DESIRED_SITES, ",T2_Spare")
EVALSET RequestMemory RequestMemory + ProcId"""


def _sites(pool, count):
    for _ in range(count // 5000):
        pool.submit(idle_job("edit", '+DESIRED_SITES = "T1_$(Cluster),T2_$(Process)"'), count=5000)


def plan():
    """Of a route that edits and one that copies, beside a daemon with other routes."""
    routes = {
        "in place": route("new", _WIDEN, requirements='regexp("T1_", DESIRED_SITES)'),
        "copies": route("new", _WIDEN.split("\n", 2)[2], requirements='Want == "edit"'),
    }
    with site(EVROUTER) as place:
        pool, figures = place.pool, {}
        _sites(pool, 50_000)
        place.settle()
        with (pool.dir / "saved").open("w") as file:
            subprocess.run(
                ["condor_q", "-allusers", "-long"], env=pool.env, stdout=file, check=True
            )
        for kind, text in routes.items():
            (pool.dir / "new.conf").write_text(text)
            for source, more in (("the queue", ()), ("saved ads", ("--ads", "saved"))):
                started = time.monotonic()
                shown = place.router.cli("plan", "--config", "new.conf", *more).stdout
                assert re.search(r"new +50,000 ", shown), shown
                figures[f"plan, 50,000 jobs, {kind}, from {source}, s"] = time.monotonic() - started
        return figures


def undo():
    with site(EVROUTER, route("edit", _WIDEN)) as place:
        _sites(place.pool, 10_000)
        place.start_router()
        _wait(place, "evrouter_jobs_routed_total", 10_000)
        started = time.monotonic()
        assert "Restored 10,000 jobs" in place.router.cli("undo", "edit", "--yes").stdout
        return {"undo, 10,000 jobs, s": time.monotonic() - started}


def spooled():
    with Pool(find_condor(), CONFIG + IMPERSONATE) as second:
        where = f"JOB_ROUTER_SCHEDD2_SPOOL = {second.dir}/spool\n"
        with site(EVROUTER, where + route("box", "JobShouldBeSandboxed = true")) as place:
            figures, arrivals = {}, Submits(second)
            for want, title in (("wait", "Spooled jobs"), ("box", "Spooled and sandboxed jobs")):
                description = idle_job(want, "should_transfer_files = yes")
                place.pool.submit(description, count=500, spool=True)
                wait_until(lambda: not place.pool.jobs("JobStatus == 5"), 300)
                before, started = arrivals.read(), time.monotonic()
                place.start_router()
                arrivals.wait_for(before + 500)
                rate = 500 / (time.monotonic() - started)
                figures[f"{title} to a second schedd, start-up included, jobs/s"] = rate
                _wait(place, "evrouter_jobs_routed_total", 500)
                place.router.stop()
            return figures


def many_owners():
    with site(EVROUTER, "ALLOW_WRITE = *") as place:
        pool = place.pool
        spare = [
            e.pw_name for e in pwd.getpwall() if e.pw_uid > 1 and e.pw_gid and e.pw_name != "nobody"
        ]
        users = spare if os.geteuid() == 0 else pool.users
        for user in set(users) - set(pool.users):
            make_folder(pool.home(user), user)
        place.start_router()
        originals = [each for u in users for each in pool.submit(idle_job(extra=HELD), u, 200)]
        title = f"{len(users)} owners with 200 jobs each"
        return {f"{title}, jobs/s": place.release_rate(originals)} | _stall(place, title)


def _routed_and_linked(place, count):
    originals = [
        each for _ in range(count // 2000) for each in place.pool.submit(idle_job(), count=2000)
    ]
    log, started = QueueLog(place.pool), time.monotonic()
    place.start_router()
    log.wait_for(originals, "RoutedToJobId")
    seconds = time.monotonic() - started
    _settle(place, count)
    return seconds


def scaling(router):
    seconds = []
    for count in (10_000, 100_000):
        with site(router) as place:
            seconds.append(_routed_and_linked(place, count))
    return {"scaling": seconds[1] / seconds[0]}


def _pairs(count):
    title = f"{count:,} pairs"
    with site(EVROUTER, "QUEUE_CLEAN_INTERVAL = 86400") as place:
        pool, router = place.pool, place.router
        figures = {"routed and linked, s": _routed_and_linked(place, count)}
        figures["memory after routing, MB"] = memory_mb(router.pid)
        stalls = _stall(place, f"{title}, routing")
        router.stop()
        figures["start to ready, s"] = _seconds(place.start_router)
        figures["memory after a restart, MB"] = memory_mb(router.pid)
        figures["a scrape, ms"] = 1000 * _seconds(lambda: router.get("/metrics"))
        for command in (["status"], ["jobs"], ["explain", "1.0"]):
            seconds = _seconds(lambda command=command: router.cli(*command).check_returncode())
            figures[f"evrouter {command[0]}, ms"] = 1000 * seconds
        pool.restart_schedd()
        [extra] = pool.submit(idle_job())
        _wait(place, "evrouter_jobs_routed_total", 1)
        place.submits.read()
        copy, at = pool.copies(extra)[0], place.submits.time_of
        figures["first job after a compaction, s"] = at(f"{copy['ClusterId']}.0") - at(extra)
        started = time.monotonic()
        pool.run("condor_rm", "-constraint", "RoutedBy is undefined", timeout=600)
        _wait(place, "evrouter_pairs", 0)
        figures["all removed, s"] = time.monotonic() - started
        return (
            {f"{title}: {k}": v for k, v in figures.items()}
            | stalls
            | _stall(place, f"{title}, the rest")
        )


def _settle(place, count):
    _wait(place, "evrouter_pairs", count, state="idle")
    _wait(place, "evrouter_workqueue_depth", 0)
    _wait(place, "evrouter_workqueue_in_progress", 0)


def pairs_10k():
    return _pairs(10_000)


def pairs_100k():
    return _pairs(100_000)


def update_hooks():
    with site(EVROUTER, "JOB_ROUTER_HOOK_KEYWORD = K") as place:
        add_hooks(place.pool, "K", update="true")
        many = place.pool.submit(idle_job(), count=10_000)
        place.start_router()
        _settle(place, len(many))
        calls = "evrouter_hook_duration_seconds_count"
        before, started = place.router.metric(calls), time.monotonic()
        lone = place.trickle(30, gap=0.5)
        rate = (place.router.metric(calls) - before) / (time.monotonic() - started)
        place.submits.wait_for(2 * len(many + lone))
        copies, at = place.copies(many + lone), place.submits.time_of
        median = sorted(at(copies[each]) - at(each) for each in lone)[len(lone) // 2]
        title = "10,000 pairs with an update hook"
        figures = {
            f"{title}: calls a second": rate,
            f"{title}: a new job, median, ms": 1000 * median,
        }
        return figures | _stall(place, title)


_NOISE = """
import os, pwd, sys, time, htcondor2
owner = pwd.getpwnam(sys.argv[1])
os.setgid(owner.pw_gid), os.setuid(owner.pw_uid)
schedd, due = htcondor2.Schedd(), time.monotonic()
for _ in range(1500):
    schedd.submit(htcondor2.Submit({"executable": "/bin/true", "requirements": "false"}))
    due += 0.02
    time.sleep(max(due - time.monotonic(), 0))
"""


def busy_queue():
    with site(EVROUTER, queue=large_queue) as place:
        place.start_router()
        time.sleep(10)
        pool, share = place.pool, CpuShare(place.router.pid)
        command = [sys.executable, "-c", _NOISE, pool.users[0]]
        noise = threading.Thread(
            target=subprocess.check_call, args=[command], kwargs={"env": pool.env, "cwd": "/"}
        )
        noise.start()
        lone = place.trickle(50, gap=0.5)
        cpu = share.read()
        noise.join()
        place.submits.wait_for(1500 + 2 * len(lone))
        title = "100,000 jobs and 50 unroutable submits a second"
        figures = {f"{title}: CPU, % of a core": cpu}
        return (
            figures
            | {f"{title}: median latency, ms": place.median_latency_ms(lone)}
            | _stall(place, title)
        )


def _one_job_clusters(pool):
    """30,000 of them, made from the log of one."""
    pool.submit(idle_job("nothing"))
    pool.stop_schedd()
    path = pool.dir / "spool/job_queue.log"
    records = [
        line for line in path.read_text().splitlines(True) if re.match(r"10[13] 0?1\.", line)
    ]
    with path.open("a") as log:
        for n in range(2, 30_001):
            text = re.sub(r"(?m)^(10[13] 0?)1\.", rf"\g<1>{n}.", "".join(records))
            log.write(
                text.replace("ClusterId 1\n", f"ClusterId {n}\n").replace("#1.0#", f"#{n}.0#")
            )
        log.write("103 0.0 NextClusterNum 30001\n")
    pool.start_schedd()


def compaction():
    with site(EVROUTER, "QUEUE_CLEAN_INTERVAL = 15", _one_job_clusters) as place:
        place.settle()
        path, before = place.pool.dir / "spool/job_queue.log", memory_mb(place.router_pid)
        inode = path.stat().st_ino
        place.pool.run("condor_qedit", "1.0", "Dirty", "true")  # a clean log is not compacted
        wait_until(lambda: path.stat().st_ino != inode, 60)
        lone, most = [], 0
        for _ in range(20):
            lone += place.trickle(1, gap=0.3)
            most = max(most, memory_mb(place.router_pid))
        place.submits.wait_for(2 * len(lone))
        at = place.submits.time_of
        worst = max(at(copy) - at(each) for each, copy in place.copies(lone).items())
        title = "30,000 one-job clusters of 7 KB, compacted"
        figures = {f"{title}: memory before, MB": before, f"{title}: most memory after, MB": most}
        return figures | {f"{title}: a new job, worst, ms": 1000 * worst} | _stall(place, title)


def shared_log():
    """The first event of a pair after a restart."""
    with site(EVROUTER) as place:
        pool, log = place.pool, place.pool.home() / "job.log"
        place.start_router()
        copies = [copy_of(pool, each) for each in pool.submit(job(), count=10)]
        with log.open("a") as file:
            file.write(
                "001 (999.000.000) 2027-01-01 00:00:00 Job executing on host: x\n...\n" * 1_500_000
            )
        place.router.restart()
        seconds = []
        for copy in copies:
            size = log.stat().st_size
            pool.run("condor_hold", copy)
            started = time.monotonic()
            while log.stat().st_size == size:
                time.sleep(0.001)
            seconds.append(time.monotonic() - started)
        return {"First event after a restart, in a log of 100 MB, worst, ms": 1000 * max(seconds)}


def transactions():
    """How long one keeps the schedd, by the schedd's own log."""
    with site(EVROUTER, "SCHEDD_DEBUG = D_COMMAND\nMAX_SCHEDD_LOG = 0") as place:
        place.start_router()
        originals = place.pool.submit(idle_job(extra=HELD), count=5000)
        start = len(place.pool.daemon_log())
        place.release_rate(originals)
        place.pool.run("condor_rm", "-constraint", "RoutedBy is undefined")
        _wait(place, "evrouter_pairs", 0)
        found = re.findall(r"<handle_q> \(handler: ([0-9.]+)s", place.pool.daemon_log()[start:])
        title = "The longest transaction, while 5,000 jobs are routed and removed, ms"
        return {title: 1000 * max(map(float, found))}


WORKLOADS = (
    *(reactions, long_route, many_routes, large_ads, in_place, spooled, many_owners),
    *(update_hooks, busy_queue, compaction, shared_log, transactions, pairs_10k, pairs_100k),
    *(plan, undo),
)
