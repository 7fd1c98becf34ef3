"""Which attributes a hook, which runs as the job's owner, may change in a queued job."""

from evrouter.ads.ad import Ad
from evrouter.pairs import attributes as attr

_IDENTITY = (
    "ClusterId",
    "ProcId",
    "Owner",
    "User",
    "OsUser",
    "JobUniverse",
    "MyType",
    "TargetType",
)
_LINKS = (attr.MANAGED, attr.MANAGER, attr.ROUTED_BY, attr.ROUTED_FROM, attr.ROUTED_TO)
# The schedd lets nobody change these.
IMMUTABLE = frozenset(map(str.lower, _IDENTITY))
_FIXED = IMMUTABLE | frozenset(map(str.lower, (*_LINKS, attr.ROUTE_NAME, "GlobalJobId")))


def may_set(name: str) -> bool:
    key = name.lower()
    return key not in _FIXED and not key.startswith(attr.PREFIX)


def hook_changes(given: Ad, printed: Ad) -> dict[str, str]:
    """What a hook has printed that it may set, and that is not an echo of the ad it was given."""
    return {
        name: value for name, value in printed.items() if may_set(name) and given.get(name) != value
    }


def with_identity_of(original: Ad, translated: Ad) -> Ad:
    """Routes decide by who owns a job, so they must not take a translate hook's word for it."""
    ad = translated.copy()
    for name in ("Owner", "User"):
        ad.discard(name)
        if value := original.get(name):
            ad[name] = value
    return ad
