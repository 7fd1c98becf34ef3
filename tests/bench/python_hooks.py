"""Hooks in Python, which spend nearly all their time starting unless they are long-lived."""

import sysconfig
import time

from tests.bench.against_stock import HELD
from tests.bench.meters import CpuShare
from tests.bench.site import EVROUTER, idle_job, site
from tests.support.hooks import python_hook

_JOBS = 2000
_TRANSLATE = """
import sys
sys.path.append({packages!r})
import classad2
from evrouter import hooklib

def size(job):
    ad = classad2.parseOne(str(job), classad2.ParserType.Old)
    job["Cores"] = ad.eval("RequestCpus") * 2
    return job

hooklib.translate(size)
"""
_UPDATE = """
from evrouter import hooklib
hooklib.update(lambda copy: {"Seen": True} if copy.get("JobStatus") == 2 else None)
"""


def _configure(pool, name, source):
    pool.configure(f"JOB_ROUTER_HOOK_KEYWORD = K\nK_HOOK_{name}_PERSISTENT = true")
    pool.configure(f"K_HOOK_{name} = {python_hook(pool, 'hook', source)}")


def python_translate(router):
    with site(router) as place:
        source = _TRANSLATE.format(packages=sysconfig.get_path("platlib"))
        _configure(place.pool, "TRANSLATE_JOB", source)
        place.start_router()
        originals = place.pool.submit(idle_job(extra=HELD), count=_JOBS)
        rate = place.release_rate(originals)
        if len(place.pool.jobs("Cores == 2 && ProcId == 0")) < 1:
            raise AssertionError("the hook did not run")
        return {"python_translate": rate}


def python_update(router):
    assert router == EVROUTER
    with site(router) as place:
        _configure(place.pool, "UPDATE_JOB_INFO", _UPDATE)
        place.pool.submit(idle_job(), count=10_000)
        place.start_router()
        place.submits.wait_for(20_000)
        time.sleep(12)
        calls = "evrouter_hook_duration_seconds_count"
        before, share, started = (
            place.router.metric(calls),
            CpuShare(place.router_pid),
            time.monotonic(),
        )
        cpu = share.after(20)
        rate = (place.router.metric(calls) - before) / (time.monotonic() - started)
        if place.router.metric("evrouter_hook_failures_total"):
            raise AssertionError("the hook failed")
        return {"update_period": round(10_000 / rate, 1), "update_cpu": cpu}
