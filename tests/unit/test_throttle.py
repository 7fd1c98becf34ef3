"""The failure throttle."""

from evrouter.routes.limits import Throttle


def test_it_allows_as_many_jobs_as_give_the_tolerated_failures():
    throttle = Throttle(failed=60, succeeded=30)
    throttle.end_interval(600, 0.03, live_jobs=30)
    assert throttle.allowance == 36
    throttle.routed = 36
    assert throttle.exhausted


def test_failures_within_the_threshold_throttle_nothing():
    throttle = Throttle(failed=18)
    throttle.end_interval(600, 0.03, live_jobs=0)
    assert throttle.allowance is None


def test_it_lifts_once_jobs_succeed_again():
    throttle, allowances = Throttle(allowance=18), []
    while throttle.allowance is not None:
        allowances.append(throttle.allowance)
        throttle.succeeded = 10
        throttle.end_interval(600, 0.03, live_jobs=0)
    assert allowances == [18, 90, 450, 2250, 11250, 56250]
