"""The attributes that can change what `decide` says. A change to any other needs no look."""

from evrouter.classad import attributes as attr
from evrouter.classad.evaluator import Evaluator
from evrouter.config.settings import Settings

_OF_ANY_JOB = frozenset(
    """
    EnteredCurrentStatus HoldReason HoldReasonCode JobPrio JobStatus JobUniverse Managed
    ManagedManager Owner RoutedBy RoutedFromJobId StageInFinish StageInStart WantParallelScheduling
    """.lower().split()
)
_OF_A_PAIR = attr.MIRRORED | frozenset(
    """
    DAGManNodesLog HoldCopiedFromTargetJob HoldReasonSubCode JobFinishedHookDone LastHoldReasonCode
    LastHoldReason LastHoldReasonSubCode
    LastJobStatus LeaveJobInQueue QDate NumSystemHolds PeriodicHold PeriodicRelease PeriodicRemove
    RemoveReason RoutedToJobId RouteName SUBMIT_Iwd UserLog
    """.lower().split()
)
_PREFIXES = (attr.PREFIX, attr.LAST_ROUTE.lower())


def is_read(name: str, settings: Settings, evaluator: Evaluator, *, of_pair: bool) -> bool:
    """`name` is in lower case. The evaluator must know of every evaluation so far."""
    if name in _OF_ANY_JOB or name.startswith(_PREFIXES) or evaluator.may_have_read(name):
        return True
    return of_pair and (
        name.removesuffix("_raw") in _OF_A_PAIR
        or name.startswith("lastmatchname")
        or name in settings.hooks.copied_attributes
        or settings.chirp_attributes.match(name) is not None
    )
