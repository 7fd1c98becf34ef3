"""What this process knows of a pair beyond its ads. A crash loses it, and must be able to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum, auto

from evrouter.ads.ad import Ad
from evrouter.pairs import steps
from evrouter.pairs.endings import Ending
from evrouter.pairs.inherited_policy import Inherited
from evrouter.pairs.steps import Purpose
from evrouter.userlog.events import Kind


class Stage(IntEnum):
    """How far the job has come, in order."""

    UNKNOWN = auto()
    CHOSEN = auto()
    MARKED = auto()
    LOCKED = auto()
    CLAIMED = auto()
    SUBMITTED = auto()
    FINALIZED = auto()


class Chore(IntEnum):
    """Parts of an ending that leave no sure trace in the ads."""

    CLEANUP = auto()
    RECORD = auto()


# A schedd that is killed can forget that it has forced a job out.
_LOOKS_AFTER_EXPELLING = 8
_STAGE_AFTER = {
    Purpose.MARK: Stage.MARKED,
    Purpose.LOCK: Stage.LOCKED,
    Purpose.CLAIM: Stage.CLAIMED,
}


@dataclass(slots=True)
class Memory:
    stage: Stage = Stage.UNKNOWN
    route: str = ""
    in_place: bool = False
    chosen_at: float = 0
    translated: Ad | None = None
    # For an edit in place: the job as the hook or the route first saw it. A second try starts from
    # this too, so that it neither applies the route twice nor undoes a user's edit.
    unedited: Ad | None = None
    submit_alone: bool = False
    inherited_policy: Inherited = ()
    # Why the finished copy could not be finalized, until the original has been held for it.
    hold_reason: str | None = None
    ending: Ending | None = None
    chores_done: frozenset[Chore] = frozenset()
    looks_until_expelled_again: int = 0
    # The event written for the change of status that is under way, or for the last one.
    logged: Kind | None = None
    # False where an event may be in the logs without our knowing.
    knows_logs: bool = False
    log_has_worked: bool = False
    # Written values that the schedd stored in another form, and that must not be written for ever.
    altered: dict[str, str] = field(default_factory=dict)

    def note(self, step: steps.Action, read_original: Callable[[], Ad | None]) -> None:
        """Take in that a step was carried out. `read_original` gives the ad as it is since."""
        match step:
            case steps.Edit(Purpose.RECORD):
                self.chores_done |= {Chore.RECORD}
            case steps.Edit(Purpose.MIRROR, stages=[stage]) if original := read_original():
                self.altered |= {k: v for k, v in stage.values.items() if original.get(k) != v}
            case steps.Edit(Purpose.STATUS, stages=[*_, last]) if original := read_original():
                if original.get("JobStatus") == last.values["JobStatus"]:
                    self.logged = self.hold_reason = None
            case steps.Edit(Purpose.PASS_ON_POLICY, stages=[stage]):
                self.inherited_policy = tuple((dict(self.inherited_policy) | stage.values).items())
            case steps.Edit(purpose) if purpose in _STAGE_AFTER:
                self.stage = _STAGE_AFTER[purpose]
                self.knows_logs = purpose is Purpose.CLAIM
            case steps.Log(kind):
                self.logged, self.knows_logs = kind, True
            case steps.Cleanup():
                self.chores_done |= {Chore.CLEANUP}
            case steps.RemoveOriginal(force=True):
                self.looks_until_expelled_again = _LOOKS_AFTER_EXPELLING
            case steps.AwaitExit(of_copy=False):
                self.looks_until_expelled_again -= 1
