"""Which attributes a hook, which runs as the job's owner, may change in a queued job."""

from evrouter.ads.ad import Ad
from evrouter.ads.parsing import excerpt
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


def forged_owner(given: Ad, made: Ad) -> str | None:
    """The reason to refuse what a route or a hook has made, if it names another owner."""
    for name in ("Owner", "User"):
        if made.is_defined(name) and made.get(name) != given.get(name):
            return f"it sets {name} to {excerpt(made.get(name) or '')}, and a job keeps its owner"
    return None


def with_identity_of(original: Ad, made: Ad) -> Ad:
    """For an ad that may have left its owner out."""
    return made.with_values(
        {name: value for name in ("Owner", "User") if (value := original.get(name))}
    )
