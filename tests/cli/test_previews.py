"""`explain --ad`, the dry run and `explain` all say what the daemon then does."""

import json

import pytest

from evrouter.classad.ad import Ad
from evrouter.classad.parsing import canonical, parse_long_form
from tests.harness import Router, wait_until
from tests.routes.route_generator import RouteGenerator
from tests.support.commands import report, text
from tests.support.routing import job, route

WATCHED = ("N1", "N2", "Extra", "Rank", "Blank")
IN_PLACE = 'EditJobInPlace = true\nSET Want "done"\n'
# A route's settings, and lines for the submit file.
SHAPES = [
    *[("", ""), (IN_PLACE, "")] * 4,
    ('SendIDTokens = "unknown"', ""),
    (IN_PLACE + "SET JobUniverse 7", ""),
    ("", "universe = local"),
    (IN_PLACE, "universe = local"),
    ('SET Owner "nobody"', ""),
    ("UseSharedX509UserProxy = true", ""),
    ("MaxJobs = 0", ""),
    ('EVALSET Extra regexps("a(.)", Cmd, "x")', f'+Large = "{"x" * 40_000}"'),
]


def queued_ad(pool, job_id):
    return pool.run("condor_q", "-long", job_id).stdout


def changes_of(preview):
    """Only `condor_q` gives a job a ServerTime."""
    found = preview["changes"] or {"changes": []}
    kept = [
        (c["attribute"], c["where"]) for c in found["changes"] if c["attribute"] != "ServerTime"
    ]
    return found | {"changes": kept}


def values_of(get):
    return {name: canonical(get(name) or "undefined") for name in WATCHED}


@pytest.mark.parametrize("seed", [1, 2])
def test_every_preview_equals_what_the_daemon_does(make_pool, start_router, tmp_path, seed):
    pool, jobs = make_pool("EVROUTER_COOL_DOWN = 600\nSTART_LOCAL_UNIVERSE = false"), {}
    for number, (setting, extra) in enumerate(SHAPES):
        lines = RouteGenerator(100 * seed + number).lines(5) if number < 8 else []
        pool.configure(route(f"r{number}", "\n".join([*lines, setting])))
        jobs[pool.submit(job(f"r{number}", extra=extra))[0]] = f"r{number}"

    on_paper = {}
    for job_id in jobs:
        (tmp_path / "ad").write_text(queued_ad(pool, job_id))
        arguments = ("explain", "--ad", str(tmp_path / "ad"), "--json", "--why")
        on_paper[job_id] = json.loads(Router(pool).cli(*arguments).stdout)

    dry = start_router(pool, "--dry-run", wait=False)
    matched = [job_id for job_id in jobs if on_paper[job_id]["reason"] != "no_route"]
    wait_until(lambda: all(f"job={job_id} " in dry.log for job_id in matched))
    dry.stop()

    # A first start, with nothing routed, for the daemon's own preview.
    router = start_router(pool, env={"_CONDOR_JOB_ROUTER_MAX_JOBS": "0"})
    live = {job_id: report(router, "explain", job_id) for job_id in jobs}
    router.stop()
    router = start_router(pool)

    for job_id in matched:
        paper = on_paper[job_id]
        [line] = [line for line in dry.log.splitlines() if f"job={job_id} " in line]
        assert changes_of(live[job_id]) == changes_of(paper)
        if paper["reason"] == "route_fails":
            failed = wait_until(lambda job_id=job_id: pool.job(job_id).get("EvrouterReason"))
            assert failed == f"route {jobs[job_id]}: {paper['message']}"
            assert f"would fail: {paper['message']}" in line
        elif paper["reason"] != "ready":
            assert f"would wait: {paper['reason']}" in line
            assert f"{job_id} " in text(router, "jobs", "--reason", paper["reason"])
        else:
            in_place = paper["changes"]["in_place"]
            assert ("would edit in place" if in_place else "would route") in line
            wait_until(lambda job_id=job_id: f"job={job_id} " in router.log)
            result = job_id if in_place else pool.job(job_id)["RoutedToJobId"]
            written = parse_long_form(queued_ad(pool, result))
            assert values_of(written.get) == values_of(Ad.of(paper["ad"]).get)
    assert {"ready", "route_fails", "unclaimable"} <= {each["reason"] for each in on_paper.values()}
