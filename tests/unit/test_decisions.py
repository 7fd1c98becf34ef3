"""Single decisions of the lifecycle that a pool reaches only by rare chance."""

import pytest

from evrouter.ads.ad import Ad
from evrouter.ads.job import JobId
from evrouter.pairs import steps
from evrouter.pairs.attributes import UNTIL_RELEASED
from evrouter.pairs.endings import Outcome
from evrouter.pairs.lifecycle import decide
from evrouter.pairs.memory import Memory, Stage
from evrouter.pairs.pair import Pair
from evrouter.pairs.situation import Situation
from tests.support.settings import settings

CLAIMED = {"Managed": '"External"', "ManagedManager": '"jobrouter"', "JobStatus": "1"}


def decision(copy, memory):
    pair = Pair(JobId(1, 0), Ad.of(CLAIMED), JobId(2, 0), Ad.of(copy))
    return decide(Situation(pair, memory, settings(CHIRP_DELAYED_UPDATE_PREFIX="Chirp*"), 0))


@pytest.mark.parametrize("waiting_for", [{"HoldReasonCode": "16"}, {"EvrouterIncomplete": "true"}])
def test_a_half_made_copy_is_abandoned_unless_its_submit_came_to_an_end(waiting_for):
    copy = {"JobStatus": "5"} | waiting_for
    for memory in (Memory(Stage.CLAIMED, chosen_at=1), Memory(Stage.SUBMITTED)):
        assert decision(copy, memory).ending.outcome is Outcome.ABANDONED
    assert isinstance(decision(copy, Memory(Stage.SUBMITTED, chosen_at=1)), steps.Edit)


def test_a_flood_of_a_jobs_own_values_is_mirrored_in_parts_with_its_owners_rights():
    copy = {"JobStatus": "1", "ExitCode": "0"} | {f"Chirp{n}": "1" for n in range(1500)}
    edit = decision(copy, Memory(Stage.SUBMITTED)).edit
    assert (len(edit.values), edit.as_owner, "ExitCode" in edit.values) == (1000, True, False)


def test_a_copy_that_completed_just_before_its_removal_keeps_its_result():
    copy = {"JobStatus": "3", "LastJobStatus": "4", "JobFinishedHookDone": "1", "ExitCode": "7"}
    ours = decision(copy | {"LeaveJobInQueue": UNTIL_RELEASED}, Memory(Stage.SUBMITTED))
    assert ours.edit.values["ExitCode"] == "7"
    assert decision(copy, Memory(Stage.SUBMITTED)).ending.outcome is Outcome.COPY_REMOVED
