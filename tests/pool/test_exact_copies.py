"""A copy has its original's values, whatever they hold and whatever shares its submit."""

import random

import pytest

from tests.support.routing import copy_of, finished, job, route
from tests.support.waiting import wait_until

CONFIG = (
    route("wait", "DELETE Rank\nDELETE JobPrio\nDELETE RequestDisk\nDELETE JobLeaseDuration")
    + route("run", "SET Requirements true", universe="scheduler")
    + """
JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE = 1000
JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE = 1000
SCHEDD_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 1
Stamp = "at submit"
SUBMIT_ATTRS = Stamp
"""
)
PIECES = [
    *["$", "$$", "$(x)", "$$(Arch)", "$$$(a)", "$ENV(HOME)", "$(Process)", "$INT(1)", "$Fp(x)"],
    *["$(", "$$([1+1])", "$(a:b)", "$RANDOM_CHOICE(a,b)", "(", ")"],
    *['\\"', "\\n", "\\\\x", "'", " ", "  ", "\t", ",", "#", "=", "@=end", "queue", ";", "\x1f"],
    *["a", "A", "é", "日本", "🙂"],
]
# What the schedd and the router set in a copy.
DIFFERENT = {
    *("ClusterId", "ProcId", "GlobalJobId", "QDate", "EnteredCurrentStatus", "ServerTime"),
    *("TotalSubmitProcs", "JobStatus", "AutoClusterId", "AutoClusterAttrs", "CondorVersion"),
    *("SubmitVersion",),
    *("CondorPlatform", "LeaveJobInQueue", "Remote_JobUniverse", "RoutedBy", "RouteName"),
    *("RoutedFromJobId", "EvrouterRoutingId", "CompletionDate", "InitialJobStatus", "UserLog"),
    *("RemoteWallClockTime", "LastJobStatus", "Rank", "JobPrio", "RequestDisk", "JobLeaseDuration"),
}


def random_value(rng, depth=0):
    kind = rng.choice(["text"] * 5 + ["number", "expression"] + ["list", "ad"] * (depth < 2))
    if kind == "text":
        rare = (
            rng.choice([[]] * 12 + [["$(DOLLAR)", "DOLLAR"], ["\udce9", "\udcff"]])
            if not depth
            else []
        )
        return '"' + "".join(rng.choices(PIECES + rare * 9, k=rng.randrange(7))) + '."'
    if kind == "number":
        return rng.choice(
            ["1", "1.0", "-7", "2.5e300", "0.1", "true", "undefined", "9007199254740993"]
        )
    if kind == "expression":
        return rng.choice(["MY.A + 1", 'strcat("$", "(x)")', "a ?: b", "x isnt undefined"])
    inner = [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    if kind == "list":
        return "{" + ", ".join(inner) + "}"
    return "[" + "; ".join(f"n{i} = {value}" for i, value in enumerate(inner)) + "]"


def long_ads(pool, constraint):
    text = pool.run("condor_q", "-allusers", "-long", "-constraint", constraint).stdout
    ads = [
        dict(line.split(" = ", 1) for line in ad.split("\n")) for ad in text.strip().split("\n\n")
    ]
    return {f"{ad['ClusterId']}.{ad['ProcId']}": ad for ad in ads}


def defined(ad):
    return {k: v for k, v in ad.items() if k not in DIFFERENT and v != "undefined"}


@pytest.mark.parametrize("seed", [pytest.param(1, marks=pytest.mark.main_path), 2])
def test_copies_made_in_one_batch_are_exact(make_pool, start_router, seed):
    rng = random.Random(seed)
    pool = make_pool(CONFIG)
    originals = pool.submit(job(), count=90) + pool.submit(job(extra="+Only = 1"), count=10)
    for original in originals:
        names = rng.choice(["AB", "AB", "ABC"])
        pool.run("condor_qedit", original, *(f"{name}={random_value(rng)}" for name in names))
    pool.run("condor_qedit", originals[0], "Stamp", "undefined")
    before = long_ads(pool, "true")
    router = start_router(pool)
    wait_until(lambda: router.metric("evrouter_pairs", state="idle") == len(originals))
    copies = long_ads(pool, "RoutedBy isnt undefined").values()
    assert len(copies) == len(originals) > 2 * len({copy["ClusterId"] for copy in copies})
    for copy in copies:
        assert defined(copy) == defined(before[copy["RoutedFromJobId"].strip('"')])
        assert copy["JobStatus"] == "1"
        for deleted in ("Rank", "JobPrio", "RequestDisk", "JobLeaseDuration"):
            assert copy.get(deleted, "undefined") == "undefined"


def test_long_values_arrive_whole(make_pool, start_router):
    pool = make_pool(CONFIG)
    originals = pool.submit(job(), count=3)
    values = ['"' + piece * 25_000 + '"' for piece in ("ab", "cd", "$(x)")]
    for original, value in zip(originals, values, strict=True):
        pool.run("condor_qedit", original, "Long", value)
    start_router(pool)
    assert [pool.raw(copy_of(pool, each))["Long"] for each in originals] == values


@pytest.mark.main_path
def test_old_and_new_style_arguments_and_environment_reach_the_program(make_pool, start_router):
    pool = make_pool(CONFIG)
    start_router(pool)
    script = pool.script("show", 'printf "%s|" "$@" "$V"')
    cases = {
        "arguments = a b\nenv = V=old": "a|b|old|",
        "arguments = \"'a b' c\"\nenvironment = \"V='n w'\"": "a b|c|n w|",
    }
    for number, (lines, printed) in enumerate(cases.items()):
        extra = f"executable = {script}\noutput = out{number}\n{lines}\n"
        finished(pool, pool.submit(job("run", extra=extra))[0])
        assert (pool.home() / f"out{number}").read_text() == printed


def test_a_refused_copy_costs_only_its_own_job(make_pool, start_router):
    refuse = """
SUBMIT_REQUIREMENT_NAMES = picky
SUBMIT_REQUIREMENT_picky = RoutedFromJobId =!= "1.3"
SUBMIT_REQUIREMENT_picky_REASON = "not this one"
"""
    pool = make_pool(CONFIG + refuse)
    originals = pool.submit(job(), count=8)
    router = start_router(pool)
    wait_until(lambda: router.metric("evrouter_pairs", state="idle") == 7)
    ad = wait_until(lambda: (ad := pool.job("1.3")).get("Managed") == "Schedd" and ad)
    assert "not this one" in ad["EvrouterReason"]
    assert [len(pool.copies(each)) for each in originals] == [1, 1, 1, 0, 1, 1, 1, 1]


def test_an_ad_past_the_size_limit_is_refused_with_the_reason(make_pool, start_router):
    pool = make_pool(CONFIG + "EVROUTER_MAX_AD_SIZE = 20000")
    start_router(pool)
    [large] = pool.submit(job(extra=f'+Long = "{"x" * 30_000}"'))
    copy_of(pool, pool.submit(job())[0])
    assert "EVROUTER_MAX_AD_SIZE" in wait_until(lambda: pool.job(large).get("EvrouterReason"))
