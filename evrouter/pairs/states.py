"""A pair's state in one word, for people, metrics and the limit on idle jobs."""

from enum import StrEnum

from evrouter.ads.job import Status
from evrouter.pairs.memory import Memory
from evrouter.pairs.pair import Pair, status_of


class State(StrEnum):
    """The values are the `state` label of metrics."""

    SUBMITTING = "submitting"
    IDLE = "idle"
    RUNNING = "running"
    HELD = "held"
    FINISHING = "finishing"
    LEAVING = "leaving"
    EDITED = "edited"  # in place, within the last polling period


COUNTS_AS_IDLE = frozenset({State.SUBMITTING, State.IDLE, State.HELD, State.EDITED})

_OF_COPY: dict[int | None, State] = {
    Status.RUNNING: State.RUNNING,
    Status.TRANSFERRING_OUTPUT: State.RUNNING,
    Status.SUSPENDED: State.RUNNING,
    Status.HELD: State.HELD,
    Status.COMPLETED: State.FINISHING,
    Status.REMOVED: State.LEAVING,
}


def state_of(pair: Pair, memory: Memory) -> State:
    if memory.ending and memory.in_place:
        return State.EDITED
    if pair.copy is None or pair.copy_gone:
        return State.LEAVING if memory.ending else State.SUBMITTING
    # An ending frees no idle place until the copy has really been removed.
    return _OF_COPY.get(status_of(pair.copy), State.IDLE)
