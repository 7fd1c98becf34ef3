"""Routes, jobs and waits that many pool tests share."""

import re

from tests.harness import wait_until

# Never matches a machine, so that only its copy can run.
JOB = """
executable = /bin/sleep
arguments = {seconds}
transfer_executable = false
requirements = false
log = job.log
+Want = "{want}"
"""


def job(want="wait", seconds=0, extra=""):
    return JOB.format(want=want, seconds=seconds) + extra


def route(name, body="", universe="vanilla", requirements=None):
    return f"""
JOB_ROUTER_ROUTE_NAMES = $(JOB_ROUTER_ROUTE_NAMES) {name}
JOB_ROUTER_ROUTE_{name} @=end
  REQUIREMENTS {requirements or f'Want == "{name}"'}
  UNIVERSE {universe}
  {body}
@end
"""


# `wait` leaves its copies idle. `run` has the schedd itself start them, so no startd is needed.
ROUTES = (
    "SCHEDD_INTERVAL = 1\nPERIODIC_EXPR_INTERVAL = 1\n"
    + route("wait")
    + route("run", "SET Requirements true", universe="scheduler")
)
# What a second schedd needs, to take copies for users that it has never seen.
IMPERSONATE = "QUEUE_SUPER_USER_MAY_IMPERSONATE = .*\n"
NO_QUEUE_LOG = "JOB_ROUTER_SCHEDD1_JOB_QUEUE_LOG = /nonexistent/job_queue.log\n"


def id_of(ad):
    return f"{ad['ClusterId']}.{ad['ProcId']}"


def wait_for(pool, job_id, timeout=30, **values):
    """The job's ad, once it has these values."""

    def matching():
        ad = pool.job(job_id)
        return ad if ad and all(ad.get(name) == value for name, value in values.items()) else None

    return wait_until(matching, timeout)


def copy_of(pool, job_id, other_than=None, destination=None):
    """The id of the job's copy, once the original names it."""

    def linked():
        copy = (pool.job(job_id) or {}).get("RoutedToJobId")
        return copy if copy and copy != other_than and (destination or pool).job(copy) else None

    return wait_until(linked)


def finished(pool, job_id, timeout=60):
    """The job's last ad, once it has left the queue."""
    return wait_until(lambda: pool.history(job_id), timeout)


def events(path, job_id):
    """The codes of the job's events in a text log."""
    found = re.findall(r"(?m)^(\d{3}) \((\d+)\.(\d+)\.\d+\)", path.read_text(errors="replace"))
    return [int(code) for code, cluster, proc in found if f"{int(cluster)}.{int(proc)}" == job_id]


def every_copy(pool):
    """The originals' ids, one for each copy that was ever made."""
    constraint = "RoutedFromJobId isnt undefined"
    queued = pool.run(
        "condor_q", "-allusers", "-constraint", constraint, "-af:j", "RoutedFromJobId"
    )
    past = pool.run(
        "condor_history", "-constraint", constraint, "-af:j", "RoutedFromJobId", check=False
    )
    rows = (line.split() for line in (queued.stdout + past.stdout).splitlines())
    return sorted(dict(row for row in rows if len(row) == 2).values())
