"""Finish what a crash of release 0.2.0 left half written. That release had no transactions."""

import msgspec

from evrouter.ads.ad import Ad, quote
from evrouter.ads.edit import Edit, Values
from evrouter.ads.job import JobId, Status
from evrouter.ads.parsing import canonical
from evrouter.pairs import attributes as attr
from evrouter.pairs.claiming import unchanged
from evrouter.pairs.pair import status_of

_ACTIVE = (Status.RUNNING, Status.TRANSFERRING_OUTPUT, Status.SUSPENDED)


def repair(job: JobId, ad: Ad, router: str) -> Edit | None:
    return _half_claim(job, ad, router) or _pending_edit(job, ad, router)


def _half_claim(job: JobId, ad: Ad, router: str) -> Edit | None:
    """The job was locked, and had yet to get a manager or had just lost it."""
    if (
        ad.string(attr.CLAIMANT) != router
        or ad.string(attr.MANAGED) != "External"
        or ad.string(attr.MANAGER)
    ):
        return None
    # One that has started here is the schedd's. Any other is given back as a claim with no copy.
    is_active = status_of(ad) in _ACTIVE
    values: Values = {attr.MANAGED: '"Schedd"'} if is_active else {attr.MANAGER: quote(router)}
    return Edit(job, values | {attr.CLAIMANT: None}, unchanged(ad, attr.MANAGER))


def _pending_edit(job: JobId, ad: Ad, router: str) -> Edit | None:
    """An edit in place first wrote the router's name and its values, as JSON in hexadecimal."""
    author, _, journal = (ad.string(attr.PENDING_EDIT) or "").rpartition(":")
    if author != router:
        return None
    try:
        values = msgspec.json.decode(bytes.fromhex(journal), type=dict[str, str])
    except (ValueError, msgspec.DecodeError):
        return None
    if not all(map(canonical, values.values())):
        return None
    # The owner can forge it.
    return Edit(job, {**values, attr.PENDING_EDIT: None}, as_owner=True, best_effort=True)
