"""What `decide` can ask for, and what can come of it. A step is safe to repeat after a crash."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from evrouter.classad.ad import Ad
from evrouter.classad.clock import FOR_EVER, Until
from evrouter.classad.edit import Edit
from evrouter.classad.job import JobId
from evrouter.config.hooks import Hook
from evrouter.lifecycle.states import Ending, Logged
from evrouter.routes.final_ad import Failure, Translation
from evrouter.routes.plan import Match
from evrouter.userlog.events import Kind

# Steps that need no I/O.


@dataclass(slots=True)
class Rest:
    """Nothing, until the pair changes or the time comes."""

    until: Until = FOR_EVER
    update_hook: Hook | None = None  # to be run now and then meanwhile


@dataclass(slots=True)
class Choose:
    """Give the job one of these routes, if one has room. The result is RouteChosen."""

    match: Match


@dataclass(slots=True)
class Adopt:
    """Take on a pair that was found in the queue."""

    marks: str


@dataclass(slots=True)
class End:
    ending: Ending


@dataclass(slots=True)
class Reopen:
    """The ending is called off."""


@dataclass(slots=True)
class Forget:
    """The ending has been carried out, or the job has changed since its route was chosen."""


# Steps that reach a schedd, a hook or a log. Those that apply a route can also give an Ending.


class Purpose(Enum):
    CLAIM = auto()
    MIRROR = auto()
    STATUS = auto()
    FINALIZED = auto()
    RECORD_FAILURE = auto()
    REMOVE = auto()
    RELEASE = auto()
    REPAIR = auto()
    RELINK_COPY = auto()
    PASS_ON_EDITS = auto()
    REMOVE_COPY = auto()
    RELEASE_COPY = auto()


_OF_COPY = (Purpose.RELINK_COPY, Purpose.PASS_ON_EDITS, Purpose.REMOVE_COPY, Purpose.RELEASE_COPY)


@dataclass(slots=True)
class Write:
    """One transaction. The result is Committed."""

    purpose: Purpose
    edit: Edit

    @property
    def of_copy(self) -> bool:
        return self.purpose in _OF_COPY


@dataclass(slots=True)
class Translate:
    """The result is a Translation."""

    hook: Hook


@dataclass(slots=True)
class Submit:
    """Apply the route and submit the copy. The result is Done."""

    claim: Edit | None  # to be written in the same transaction


@dataclass(slots=True)
class EditInPlace:
    """Apply the route to the job itself."""


@dataclass(slots=True)
class Finalize:
    """Also fetch a sandboxed copy's output. The result is Done, a Failure or an Ending."""

    copy: JobId
    hook: Hook | None


@dataclass(slots=True)
class Cleanup:
    """The result is Done."""

    hook: Hook | None  # None if it is owed, but no longer configured


@dataclass(slots=True)
class Log:
    """Write an event to the original's logs. The result is Logged."""

    kind: Kind
    values: Mapping[str, str]  # not yet in the original


@dataclass(slots=True)
class AwaitExit:
    """Look again whether a removed copy has stopped, which the queue log may show only late."""

    copy: JobId


Action = Write | Translate | Submit | EditInPlace | Finalize | Cleanup | Log | AwaitExit
Step = Rest | Choose | Adopt | End | Reopen | Forget | Action


class RouteChosen(NamedTuple):
    route: str
    time: float


class Committed(NamedTuple):
    stored: Ad | None  # for mirrored values, the job as it is since


class Done(NamedTuple):
    pass


# None: the step had no effect, as when the job had changed in the meantime.
Result = RouteChosen | Committed | Translation | Done | Logged | Failure | Ending | None
