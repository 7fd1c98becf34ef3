"""A copy has its original's values, whatever they hold and whatever shares its submit."""

import random
from pathlib import Path

import pytest

from tests.harness import wait_until
from tests.support.routing import IMPERSONATE, copy_of, every_copy, finished, job, route

ONLY_OURS = ("EvrouterRoutingId", "EvrouterInherited", "EvrouterFixedByRoute")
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
    *(*ONLY_OURS, "RoutedFromJobId", "CompletionDate", "InitialJobStatus", "UserLog"),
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


def kept(ad):
    return {k: v for k, v in ad.items() if k not in DIFFERENT}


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
    assert len(copies) == len(originals) > len({copy["ClusterId"] for copy in copies})
    for copy in copies:
        assert kept(copy) == kept(before[copy["RoutedFromJobId"].strip('"')])
        assert copy["JobStatus"] == "1"
        for deleted in ("Rank", "JobPrio", "RequestDisk", "JobLeaseDuration"):
            assert deleted not in copy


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


KINDS = {
    "plain": "",
    "domain": 'should_transfer_files = yes\nrequirements = FileSystemDomain == "x"',
    "shared disk": "should_transfer_files = no",
    "files": 'transfer_input_files = data, folder/\ntransfer_output_remaps = "a = b"\noutput = a',
    "old arguments": "arguments = a b\nenv = V=old",
    "new arguments": "arguments = \"'a b' c\"\nenvironment = \"V='n w'\"\ngetenv = PATH",
    "resources": "request_gpus = 1\nrequest_memory = 3 GB\nrequest_disk = 123457\nrank = Mips",
    "policy": "max_retries = 2\nperiodic_hold = NumJobStarts > 5\nleave_in_queue = true",
    "accounting": 'accounting_group = a.b\npriority = 5\n+ProjectName = "p"\nbatch_name = b',
    "container": "container_image = docker://image\nshould_transfer_files = yes",
    "dollars": 'arguments = $$(Arch) $$([1 + 1])\n+Text = "$(DOLLAR)(DOLLAR) $ENV(HOME)"',
    "later": "deferral_time = 4000000000\ncron_minute = 5\nnotification = error",
    "released": "hold = true",
    "bytes": '+Raw = "\udce9 é"\n+Nothing = undefined',
}
# Each copy has its own, and the stock router reads the original's at some moment of its poll.
OF_THE_MOMENT = {
    "ClusterId",
    "ProcId",
    "GlobalJobId",
    "QDate",
    "EnteredCurrentStatus",
    "ServerTime",
}
OF_THE_MOMENT |= {"AutoClusterId", "AutoClusterAttrs", "StageInStart", "StageInFinish"}
# The stock router copies this, which says that the original was submitted on hold.
OF_THE_MOMENT |= {"InitialJobStatus"}


@pytest.mark.parametrize(
    "how", [pytest.param("copied", marks=pytest.mark.main_path), "sandboxed", "second schedd"]
)
def test_a_copy_equals_the_stock_routers(make_pool, start_router, how):
    batch = make_pool(IMPERSONATE) if how == "second schedd" else None
    where = f"JOB_ROUTER_SCHEDD2_SPOOL = {batch.dir}/spool\n" if batch else ""
    body = f"SET Added 1\nDELETE Rank\nJobShouldBeSandboxed = {how == 'sandboxed'}"
    pool = make_pool(route("wait", body) + where + "JOB_ROUTER_POLLING_PERIOD = 1")
    batch = batch or pool
    pool.run("sh", "-c", "mkdir folder; touch data folder/inside", user=pool.users[0])
    originals = {pool.submit(job(extra=lines))[0]: kind for kind, lines in KINDS.items()}
    originals |= dict.fromkeys(pool.submit(job(extra="arguments = $(Process)"), count=3), "many")
    pool.run("condor_release", "-all")
    pool.restart_schedd()
    queue = (pool.dir / "spool/job_queue.log").read_bytes()

    def copies():
        idle = "isString(RoutedBy) && JobStatus == 1"
        wait_until(lambda: len(batch.jobs(idle)) == len(originals), 60)
        found = {}
        for ad in long_ads(batch, idle).values():
            original = ad["RoutedFromJobId"].strip('"')
            if how == "sandboxed":
                ad["Iwd"] = str(sorted(path.name for path in Path(ad["Iwd"][1:-1]).iterdir()))
            left_out = OF_THE_MOMENT | (
                {"TotalSubmitProcs"} if originals[original] == "many" else set()
            )
            found[originals[original], original] = {
                k: v for k, v in ad.items() if k not in left_out
            }
        return found

    pool.start_stock_router()
    theirs = copies()
    pool.stop_stock_router()
    batch.run("condor_rm", "-constraint", "isString(RoutedBy)")
    wait_until(lambda: not batch.jobs("isString(RoutedBy)"))
    pool.stop_schedd()
    (pool.dir / "spool/job_queue.log").write_bytes(queue)
    pool.start_schedd()
    start_router(pool)
    for key, ours in copies().items():
        assert all(map(ours.pop, ONLY_OURS))
        assert ours == theirs[key], key


def clusters_of(pool, originals):
    return [copy_of(pool, each).partition(".")[0] for each in originals]


def test_only_jobs_that_cannot_tell_share_a_cluster(make_pool, start_router):
    pool = make_pool(CONFIG + route("other"))
    separate = [pool.submit(job())[0] for _ in range(3)]
    together = pool.submit(job(extra="arguments = $(Process)"), count=20)
    for lines in ("output = out.$$([ClusterId])", '+ProjectName = "p$(Process)"', "+P = ProcId"):
        separate += pool.submit(job(extra=lines), count=2)
    separate += pool.submit(job(extra='+Want = "$(route)"\nqueue route in wait, other'))
    start_router(pool)
    shared = set(clusters_of(pool, together))
    assert len(shared) < len(together)
    assert len(set(clusters_of(pool, separate)) - shared) == len(separate)


def test_a_project_that_the_schedd_gives_each_job_keeps_copies_apart(make_pool, start_router):
    transform = "JOB_TRANSFORM_p @=end\nEVALSET ProjectName Args\n@end\nJOB_TRANSFORM_NAMES = p\n"
    pool = make_pool(CONFIG)
    originals = pool.submit(job(extra="arguments = p$(Process)"), count=3)
    pool.configure(transform)
    pool.reconfig()
    start_router(pool)
    assert len(set(clusters_of(pool, originals))) == 3


def test_each_submission_reads_its_own_common_input(make_pool, start_router):
    pool = make_pool(route("pool", "SET Requirements true"), startds=1)
    originals = []
    for name in "ab":
        pool.run("sh", "-c", f"mkdir {name}; echo {name} > {name}/data", user=pool.users[0])
        lines = f"initialdir = {name}\ntransfer_common_input = data\nshould_transfer_files = yes\n"
        originals += pool.submit(
            job("pool", extra=lines + "executable = /bin/cat\narguments = data\noutput = out")
        )
    start_router(pool)
    assert [finished(pool, each, 120)["ExitCode"] for each in originals] == [0, 0]
    assert [(pool.home() / name / "out").read_text() for name in "ab"] == ["a\n", "b\n"]


@pytest.mark.main_path
def test_mirrored_bytes_are_exact(make_pool, start_router):
    pool = make_pool(CONFIG)
    start_router(pool)
    [original] = pool.submit(job())
    value = '"\udce9\udcff é $(DOLLAR) \\n"'
    pool.run("condor_qedit", copy_of(pool, original), "ChirpText", value)
    assert wait_until(lambda: pool.raw(original).get("ChirpText")) == value


@pytest.mark.main_path
@pytest.mark.parametrize("limit", ["MAX_JOBS_SUBMITTED", "MAX_JOBS_PER_OWNER"])
def test_a_limit_of_the_schedd_is_named(make_pool, start_router, limit):
    pool = make_pool(CONFIG + f"{limit} = 5")
    pool.submit(job(), count=4)
    start_router(pool)
    wait_until(lambda: len(pool.jobs("EvrouterFailures == 1")) == 3)
    assert all(limit in ad["EvrouterReason"] for ad in pool.jobs("EvrouterFailures == 1"))
    assert len(every_copy(pool)) == 1


def test_the_limit_on_one_submission_refuses_no_copy(make_pool, start_router):
    pool = make_pool(CONFIG + "MAX_JOBS_PER_SUBMISSION = 4")
    originals = [each for _ in range(5) for each in pool.submit(job(), count=4)]
    start_router(pool)
    wait_until(lambda: every_copy(pool) == sorted(originals))
    assert pool.jobs("EvrouterFailures > 0") == []
