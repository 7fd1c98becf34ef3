"""A routed original that its owner edits to look like a copy is still seen to its end."""

import pytest

from tests.harness import wait_until
from tests.support.routing import ROUTES, copy_of, events, finished, job, wait_for


@pytest.mark.parametrize("named", ["an unrouted job", "a routed job", "itself", "no job"])
def test_it_leaves_no_claim_and_no_copy_behind(make_pool, start_router, named):
    pool = make_pool(ROUTES)
    router = start_router(pool)
    [unrouted], (routed, forged) = pool.submit(job("nothing")), pool.submit(job(), count=2)
    kept, copy = copy_of(pool, routed), copy_of(pool, forged)
    jobs = {"an unrouted job": unrouted, "a routed job": routed, "itself": forged, "no job": "99.0"}
    edits = ('RoutedBy="jobrouter"', 'RouteName="wait"', f'RoutedFromJobId="{jobs[named]}"')
    pool.run("condor_qedit", forged, *edits, user=pool.users[0])
    assert [finished(pool, each)["JobStatus"] for each in (forged, copy)] == [3, 3]
    assert events(pool.home() / "job.log", forged) == [0, 9]
    wait_until(lambda: router.metric("evrouter_pairs") == 1)
    wait_for(pool, routed, JobStatus=1, RoutedToJobId=kept)
    assert "Managed" not in wait_for(pool, unrouted, JobStatus=1)
