"""A short run of `make chaos`, and proof that its checker can fail."""

from tests.faults.chaos import CONFIG, Chaos
from tests.support.invariants import violations
from tests.support.routing import finished, job


def test_random_faults_break_no_guarantee(make_pool, start_router):
    pool = make_pool(CONFIG)
    Chaos.configure(pool)
    chaos = Chaos(pool, start_router(pool), seed=1)
    for _ in range(30):
        chaos.submit(15)
        chaos.strike()
    assert chaos.settle() == []


def test_the_checker_finds_each_broken_guarantee(make_pool):
    pool = make_pool()
    [original] = pool.submit(job())
    copy = f'+RoutedBy = "x"\n+RouteName = "r"\n+RoutedFromJobId = "{original}"\n'
    pool.submit(job(extra=copy), user=pool.users[-1], count=2)
    pool.submit(job(extra='+Managed = "External"'))
    [removed] = pool.submit(job())
    pool.run("condor_rm", removed)
    finished(pool, removed)
    with (pool.home() / "job.log").open("a") as log:
        log.write("005 (004.000.000) 2027-01-01 00:00:00 Job terminated.\n...\n")
    runs = pool.dir / "runs"
    runs.write_text(f"{original}\n{original}\n")
    broken = {line[0] for line in violations(pool, limits={"r": 1}, runs=runs)}
    assert broken == set("123456" if len(pool.users) > 1 else "12345")
