"""What `explain` says of a job's copy: where it is, why it waits, and how to reach it."""

import math
import shlex
from collections.abc import Iterator

from evrouter.admin.protocol import Report
from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad
from evrouter.classad.job import ACTIVE, Status, status_of
from evrouter.lifecycle import passing_on, take_back
from evrouter.lifecycle.pair import Job

# Other universes are started by the schedd itself, or handed to another system.
_MATCHED_TO_SLOTS = (5, 10, 13)
_WHILE_RUNNING = ("condor_tail", "condor_ssh_to_job", "condor_vacate_job")


def about_copy(job: Job, copy: Ad) -> Report:
    original, status = job.pair.original or Ad(), status_of(copy)
    edits, address = passing_on.edits_of(job, original, copy), _address(job, copy)
    return {
        "runs_on": (copy.string("RemoteHost") or copy.string("GridJobId"))
        if status in ACTIVE
        else None,
        "copy_notes": list(_notes(job, copy)),
        "commands": [f"{tool} {address}" for tool in _tools(copy)] if address else [],
        "edits_not_passed_on": [
            {"attribute": name, "original": value, "copy": copy.get(name), "why": why_not}
            for name, value, why_not in edits
            if why_not and not attr.is_secret(name)
        ],
    }


def awaits_a_slot(copy: Ad) -> bool:
    return status_of(copy) == Status.IDLE and _uses_slots(copy)


def _uses_slots(copy: Ad) -> bool:
    return copy.integer("JobUniverse") in _MATCHED_TO_SLOTS


def why_idle(pool: Report, copy: Ad, waiting_originals: int, most_offered: int) -> list[str]:
    """`pool` is from `matchmaking.analyse`, and `most_offered` is the schedd's limit for a user."""
    if not pool["slots"]:
        return ["The pool has no slots"]
    if pool["unmet"]:
        return [f"None of the {pool['slots']} slots meets {clause}" for clause in pool["unmet"]]
    if not pool["suitable"]:
        return ["Some slot meets each clause of its Requirements, but none meets them all"]
    suit = f"{pool['suitable']} of the {pool['slots']} slots meet its Requirements"
    if not pool["willing"]:
        return [f"{suit}, but their START expression refuses it"]
    if not pool["free"]:
        return [f"{suit}, and they are busy"]
    # An older rejection is one that the copy has from its original.
    is_its_own = (copy.integer("LastRejMatchTime") or 0) > (copy.integer("QDate") or 0)
    if is_its_own and (rejection := copy.string("LastRejMatchReason")):
        return [f"{suit} and {pool['free']} are free, but the negotiator last said: {rejection}"]
    lines = [
        f"{suit} and {pool['free']} are free, but the schedd has not offered it to the negotiator"
    ]
    if 0 < most_offered <= waiting_originals:
        lines.append(
            f"The schedd offers only {most_offered} jobs of a user in a cycle, and "
            f"{waiting_originals} of this user's jobs wait for a route. "
            "Set SCHEDD_ENABLE_PER_USER_MATCH_LIMITS = false"
        )
    return lines


def _notes(job: Job, copy: Ad) -> Iterator[str]:
    if status_of(copy) == Status.IDLE and (resource := copy.string("GridResource")):
        remote = copy.string("GridJobId")
        yield (
            f"It waits in {resource}, as {remote}" if remote else f"It has yet to reach {resource}"
        )
    if _address(job, copy) is None:
        yield "Both schedds have one name. For commands that reach it, set JOB_ROUTER_SCHEDD2_POOL"
    if (due := take_back.due_at(job, copy)) < math.inf:
        yield f"If it stays idle, the job is taken back in {max(due - job.now, 0):.0f} s"


def _tools(copy: Ad) -> tuple[str, ...]:
    if status_of(copy) in ACTIVE and _uses_slots(copy):
        return _WHILE_RUNNING
    return ("condor_q -better-analyze",) if awaits_a_slot(copy) else ("condor_q",)


def _schedd_of(ad: Ad) -> str:
    return (ad.string("GlobalJobId") or "").partition("#")[0]


def _address(job: Job, copy: Ad) -> str | None:
    """None if HTCondor's tools would take the copy's id for another job's."""
    schedd, words = job.settings.destination, list[str]()
    if schedd != job.settings.source:
        name = schedd.name or _schedd_of(copy)
        if not schedd.pool and name == _schedd_of(job.pair.either):
            return None
        words = ["-name", name, *(("-pool", schedd.pool) if schedd.pool else ())]
    return shlex.join([*words, str(job.pair.copy_id)])
