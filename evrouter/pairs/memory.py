"""What this process knows of a pair beyond its ads. A crash loses it, and must be able to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum, auto

from evrouter.ads.ad import Ad
from evrouter.ads.edit import Values
from evrouter.pairs import steps
from evrouter.pairs.endings import Ending
from evrouter.pairs.inherited_policy import Inherited
from evrouter.pairs.steps import Purpose
from evrouter.userlog.events import Kind


class Stage(IntEnum):
    """How far the job has come, in order."""

    UNKNOWN = auto()
    CHOSEN = auto()
    CLAIMED = auto()
    SUBMITTED = auto()
    FINALIZED = auto()


class Chore(IntEnum):
    """Parts of an ending that leave no sure trace in the ads."""

    CLEANUP = auto()
    RECORD = auto()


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
    inherited_policy: Inherited = ()
    # Why the finished copy could not be finalized, until the original has been held for it.
    hold_reason: str | None = None
    ending: Ending | None = None
    chores_done: frozenset[Chore] = frozenset()
    # The event written for the change of status that is under way, or for the last one.
    logged: Kind | None = None
    # False where an event may be in the logs without our knowing.
    knows_logs: bool = False
    log_has_worked: bool = False
    # Written values that the schedd stored in another form, and that must not be written for ever.
    altered: Values = field(default_factory=dict)

    def note(self, step: steps.Action, read_original: Callable[[], Ad | None]) -> None:
        """Take in that a step was carried out. `read_original` gives the ad as it is since."""
        match step:
            case steps.Edit(Purpose.RECORD):
                self.chores_done |= {Chore.RECORD}
            case steps.Edit(Purpose.MIRROR, edit) if original := read_original():
                self.altered |= {k: v for k, v in edit.values.items() if original.get(k) != v}
            case steps.Edit(Purpose.STATUS):
                self.logged = self.hold_reason = None
            case steps.Edit(Purpose.PASS_ON_POLICY, edit):
                self.inherited_policy = tuple((dict(self.inherited_policy) | edit.values).items())
            case steps.Edit(Purpose.CLAIM):
                self.stage, self.knows_logs = Stage.CLAIMED, True
            case steps.Log(kind):
                self.logged, self.knows_logs = kind, True
            case steps.Cleanup():
                self.chores_done |= {Chore.CLEANUP}
