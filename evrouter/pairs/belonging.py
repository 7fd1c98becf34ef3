"""Whether a job that names an original is that original's copy."""

from evrouter.ads.ad import Ad
from evrouter.ads.job import JobId, Status
from evrouter.pairs import attributes as attr
from evrouter.pairs.pair import Claim, claim_of, is_released, owner_of, status_of


def leaves_by_itself(copy: Ad) -> bool:
    """A finished copy that has been released goes with its history intact."""
    return status_of(copy) == Status.COMPLETED and is_released(copy)


def belongs(copy_id: JobId, copy: Ad, original: Ad, router: str, *, at_start: bool) -> bool:
    # Anyone can submit a job that names another's as its original.
    if owner_of(copy) != owner_of(original):
        return False
    if status_of(copy) != Status.REMOVED and not leaves_by_itself(copy):
        return True
    # A copy on its way out may be left from an earlier try, unless we know of no such try.
    claimed = claim_of(original, router) is Claim.OURS
    return at_start and claimed and original.string(attr.ROUTED_TO) == str(copy_id)
