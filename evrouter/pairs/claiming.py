"""Claim a job, edit it while it is ours, and give it back. Each is one checked transaction."""

from evrouter.ads.ad import Ad, quote
from evrouter.ads.edit import Edit, Values
from evrouter.ads.job import Status
from evrouter.pairs import attributes as attr
from evrouter.pairs.pair import Claim, claim_of, status_of
from evrouter.pairs.situation import Situation


def unchanged(ad: Ad, *more: str) -> Values:
    """What to expect, so as not to undo a hold, a removal or a claim that we have yet to see."""
    # A user's hold of a job that is held already changes only the code.
    hold = ["HoldReasonCode"] if status_of(ad) == Status.HELD else []
    return {name: ad.get(name) for name in (attr.MANAGED, "JobStatus", *hold, *more)}


def claim(now: Situation, original: Ad) -> Edit:
    """Of a job that is ours already, it only checks that it still is, and has no new copy."""
    if claim_of(original, now.settings.name) is Claim.OURS:
        return Edit(now.pair.job, {}, unchanged(original, attr.MANAGER, attr.ROUTED_TO))
    values: Values = {attr.MANAGED: '"External"', attr.MANAGER: quote(now.settings.name)}
    return Edit(now.pair.job, values, unchanged(original))


def while_ours(now: Situation, values: Values, *, as_owner: bool = False) -> Edit:
    """For values that are right whatever the job's status."""
    expect: Values = {attr.MANAGER: quote(now.settings.name)}
    return Edit(now.pair.job, values, expect, as_owner, best_effort=True)


def give_back(now: Situation, original: Ad, values: Values) -> Edit:
    status = status_of(original)
    managed = "ScheddDone" if status == Status.COMPLETED else "Schedd"
    return Edit(
        now.pair.job,
        values | {attr.MANAGED: quote(managed), attr.MANAGER: '""'},
        unchanged(original, attr.MANAGER),
        best_effort=True,
        destroy=status in (Status.COMPLETED, Status.REMOVED),
    )
