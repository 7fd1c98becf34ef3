"""The test that a job must pass before any route looks at it."""

from evrouter.ads.ad import Ad
from evrouter.ads.job import Status

STILL_SPOOLING = "its input is still spooling"
_NOT_IDLE = {
    status.value: f"it is {status.name.lower().replace('_', ' ')}, not idle" for status in Status
}


def why_not_candidate(ad: Ad, router_name: str) -> str | None:
    """The reason to leave the job alone, or None. No expression is evaluated."""
    status = ad.integer("JobStatus")
    spooling = ad.is_defined("StageInStart") and not ad.is_defined("StageInFinish")
    if ad.string("RoutedBy") == router_name:
        return "it is a copy that this router made"
    managed = ad.string("Managed")
    if managed == "External":
        return f"it is managed by {ad.string('ManagedManager') or 'another program'}"
    if managed == "ScheddDone":
        return "it has been routed and is done"
    if spooling:
        return STILL_SPOOLING
    if status != Status.IDLE:
        return _NOT_IDLE.get(status or 0, "it has no valid JobStatus")
    if not ad.is_defined("Owner"):
        return "it has no Owner"
    return None
