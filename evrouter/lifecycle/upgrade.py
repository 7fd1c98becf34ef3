"""Finish what a crash of release 0.2.0 left half written. That release had no transactions."""

import msgspec

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, quote
from evrouter.classad.edit import Edit, Values, unchanged
from evrouter.classad.job import ACTIVE, JobId, status_of
from evrouter.classad.parsing import canonical
from evrouter.lifecycle.pair import Job


def repair(job: Job, ad: Ad) -> Edit | None:
    if attr.CLAIMANT not in ad and attr.PENDING_EDIT not in ad:
        return None
    job.context.evaluator.admit(ad)
    job_id, router = job.pair.id, job.settings.name
    return _half_claim(job_id, ad, router) or _pending_edit(job_id, ad, router)


def _half_claim(job: JobId, ad: Ad, router: str) -> Edit | None:
    """The job was locked, and had yet to get a manager or had just lost it."""
    if (
        ad.string(attr.CLAIMANT) != router
        or ad.string(attr.MANAGED) != "External"
        or ad.string(attr.MANAGER)
    ):
        return None
    # One that has started here is the schedd's. Any other is released as a claim with no copy.
    is_active = status_of(ad) in ACTIVE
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
