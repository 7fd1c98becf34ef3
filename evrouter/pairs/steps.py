"""What the lifecycle can ask for next. Every step is safe to repeat after a crash."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from evrouter.ads import edit
from evrouter.ads.job import JobId
from evrouter.pairs.endings import Ending
from evrouter.userlog.events import Kind

# Steps that need no I/O.


@dataclass(slots=True)
class Rest:
    """Nothing, until the pair changes or the time comes."""

    until: float | None = None


@dataclass(slots=True)
class Choose:
    """Find the job a route, if it is a candidate."""


@dataclass(slots=True)
class Adopt:
    """Take on a pair that an earlier process made."""


@dataclass(slots=True)
class Conclude:
    ending: Ending


@dataclass(slots=True)
class Reopen:
    """The ending is called off."""


@dataclass(slots=True)
class Forget:
    """The ending has been carried out."""


# Steps that reach a schedd, a hook or a log.


class Purpose(Enum):
    CLAIM = auto()
    MIRROR = auto()
    STATUS = auto()
    FINALIZED = auto()
    RECORD = auto()
    REMOVE = auto()
    GIVE_BACK = auto()
    REPAIR = auto()
    RELINK_COPY = auto()
    PASS_ON_POLICY = auto()
    REMOVE_COPY = auto()
    RELEASE_COPY = auto()


_OF_COPY = (Purpose.RELINK_COPY, Purpose.PASS_ON_POLICY, Purpose.REMOVE_COPY, Purpose.RELEASE_COPY)


@dataclass(slots=True)
class Edit:
    purpose: Purpose
    edit: edit.Edit

    @property
    def of_copy(self) -> bool:
        return self.purpose in _OF_COPY


@dataclass(slots=True)
class Translate:
    """Run the translate hook."""


@dataclass(slots=True)
class Submit:
    """Apply the route and submit the copy."""


@dataclass(slots=True)
class EditInPlace:
    """Apply the route to the job itself."""


@dataclass(slots=True)
class Finalize:
    """Run the finalize hook, and fetch a sandboxed copy's output."""

    copy: JobId


@dataclass(slots=True)
class Cleanup:
    """Run the cleanup hook."""


@dataclass(slots=True)
class Log:
    kind: Kind
    values: Mapping[str, str] = field(default_factory=dict)  # not yet in the original


@dataclass(slots=True)
class AwaitExit:
    """Look again whether a removed copy has stopped, which the queue log may show only late."""

    copy: JobId


Action = Edit | Translate | Submit | EditInPlace | Finalize | Cleanup | Log | AwaitExit
Step = Rest | Choose | Adopt | Conclude | Reopen | Forget | Action
