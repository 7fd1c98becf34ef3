"""The one function that changes a job's state."""

from itertools import chain
from typing import Any

from evrouter.classad.ad import Ad
from evrouter.classad.edit import Values
from evrouter.lifecycle import steps
from evrouter.lifecycle.states import (
    Adopted,
    Chosen,
    Claimed,
    Declined,
    Edited,
    Editing,
    Ended,
    Ending,
    Finalized,
    FinalizeFailed,
    Logged,
    Paired,
    Releasing,
    State,
    Stopping,
    Submitted,
    Unrouted,
)
from evrouter.lifecycle.steps import Purpose
from evrouter.routes.final_ad import Failure, Translation

_PAIRED = (Submitted, Adopted, Finalized, FinalizeFailed)

# For each state: the states that can lead to it, and how. The diagram in the docs is made of this.
TRANSITIONS: dict[type[State], dict[str, tuple[type[State], ...]]] = {
    Editing: {"route in place": (Unrouted,)},
    Chosen: {"route": (Unrouted,)},
    Claimed: {"claim": (Chosen,)},
    Submitted: {"submit": (Chosen, Claimed), "hold": (FinalizeFailed,)},
    Adopted: {"adopt": (Unrouted, Chosen, Claimed), "finished in time": (Stopping, Releasing)},
    Finalized: {"finalize": (Submitted, Adopted)},
    FinalizeFailed: {"fail to finalize": (Submitted, Adopted)},
    Edited: {"end": (Editing,)},
    Declined: {"end": (Chosen,)},
    Stopping: {"end": (Claimed, *_PAIRED)},
    Releasing: {"end": (Unrouted,), "record": (Edited, Declined), "clean up": (Stopping,)},
    Unrouted: {"job changed": (Editing, Chosen), "forget": (Edited, Declined, Stopping, Releasing)},
}
_ALLOWED = {(old, new) for new, ways in TRANSITIONS.items() for old in chain(*ways.values())}
_ENDS_AS = {old: new for new, ways in TRANSITIONS.items() for old in ways.get("end", ())}
_KNOWN_EMPTY = Logged()


def apply(state: State, step: steps.Step, result: steps.Result) -> State:
    match step, result:
        case (steps.End(ending), _) | (_, Ending() as ending):
            return _become(_ENDS_AS[type(state)], state, ending=ending)
        case steps.Forget(), _:
            return _become(Unrouted, state, route="", logged=None)
        case steps.Reopen(), _:
            return _become(Adopted, state)
        case steps.Adopt(marks), _:
            return _become(Adopted, state, marks=marks)
        case steps.Choose(found), steps.RouteChosen(route, time):
            kind = Editing if found.routes[route] else Chosen
            basis, table = found.basis, found.table
            return _become(kind, state, route=route, since=time, basis=basis, table=table)
        case steps.Translate(), Translation():
            return _become(type(state), state, translation=result)
        case steps.Submit(), steps.Done():
            return _become(Submitted, state, logged=_KNOWN_EMPTY)
        case steps.Finalize(), steps.Done():
            return _become(Finalized, state)
        case steps.Finalize(), Failure(reason):
            return _become(FinalizeFailed, state, reason=reason)
        case steps.Cleanup(), steps.Done() if isinstance(state, Stopping):
            return _become(Releasing, state)
        case steps.Rest(), _ if isinstance(state, Adopted) and state.logged is None:
            # No event was due, so an earlier process cannot have been about to record one.
            return _become(Adopted, state, logged=Logged(has_worked=True))
        case steps.Log(), Logged():
            return _become(type(state), state, logged=result)
        case steps.Write(purpose, edit), steps.Committed(stored):
            return _after_write(state, purpose, edit.values, stored)
    return state


def _after_write(state: State, purpose: Purpose, values: Values, stored: Ad | None) -> State:
    match purpose, state:
        case Purpose.CLAIM, _:
            return _become(Claimed, state, logged=_KNOWN_EMPTY)
        case Purpose.RECORD_FAILURE, _:
            return _become(Releasing, state)
        case Purpose.STATUS, _:
            # Once the original is held, releasing it finalizes anew.
            kind = Submitted if isinstance(state, FinalizeFailed) else type(state)
            return _become(kind, state, logged=state.logged and state.logged._replace(event=None))
        case Purpose.MIRROR, Paired(altered=altered) | Ended(altered=altered) if stored:
            new = {name: value for name, value in values.items() if stored.get(name) != value}
            return _become(type(state), state, altered=altered | new)
    return state


def _become(kind: type[State], state: State, **values: Any) -> State:
    """The new state keeps those of the old one's fields that it has too."""
    if kind is not type(state) and (type(state), kind) not in _ALLOWED:
        raise AssertionError(f"a job cannot go from {type(state).__name__} to {kind.__name__}")
    kept = {name: getattr(state, name) for name in kind.__struct_fields__ if hasattr(state, name)}
    return kind(**kept | values)
