"""Single decisions of the lifecycle that a pool reaches only by rare chance."""

import pytest

from evrouter.classad.ad import Ad
from evrouter.classad.attributes import UNTIL_RELEASED
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.job import JobId
from evrouter.lifecycle import steps
from evrouter.lifecycle.decide import decide
from evrouter.lifecycle.pair import Pair
from evrouter.lifecycle.states import Adopted, Claimed, Outcome, Submitted
from evrouter.routes.configuration import Context
from evrouter.routes.plan import match
from tests.support.settings import configuration, context

CLAIMED = {"Managed": '"External"', "ManagedManager": '"jobrouter"', "JobStatus": "1"}


def decision(copy, state, mirrored=None):
    pair = Pair(JobId(1, 0), Ad.of(CLAIMED | (mirrored or {})), JobId(2, 0), Ad.of(copy))
    return decide(pair, state, context(configuration(CHIRP_DELAYED_UPDATE_PREFIX="Chirp*")))


@pytest.mark.parametrize("waiting_for", [{"HoldReasonCode": "16"}, {"EvrouterIncomplete": "true"}])
def test_a_half_made_copy_is_abandoned_unless_its_submit_came_to_an_end(waiting_for):
    copy = {"JobStatus": "5"} | waiting_for
    assert decision(copy, Adopted()).ending.outcome is Outcome.ABANDONED
    assert isinstance(decision(copy, Submitted()), steps.Write)


def test_a_flood_of_a_jobs_own_values_is_mirrored_in_parts_with_its_owners_rights():
    copy = {"JobStatus": "1", "ExitCode": "0"} | {f"Chirp{n}": "1" for n in range(1500)}
    edit = decision(copy, Submitted()).edit
    assert (len(edit.values), edit.as_owner, "ExitCode" in edit.values) == (1000, True, False)


def test_a_copy_that_completed_just_before_its_removal_keeps_its_result():
    copy = {"JobStatus": "3", "LastJobStatus": "4", "JobFinishedHookDone": "1", "ExitCode": "7"}
    ours = decision(copy | {"LeaveJobInQueue": UNTIL_RELEASED}, Submitted())
    assert ours.edit.values["ExitCode"] == "7"
    mirrored = {"JobStatus": "2", "ExitCode": "7", "RoutedToJobId": '"2.0"'}
    assert decision(copy, Submitted(), mirrored).ending.outcome is Outcome.COPY_REMOVED


def test_a_result_stands_if_its_copy_is_removed_just_after_the_original_completed():
    current = configuration()
    context = Context(current.settings, current.table, Evaluator(), 1000)
    claim = {"Managed": '"External"', "ManagedManager": '"jobrouter"', "RoutedToJobId": '"2.0"'}
    original = Ad.of({"JobStatus": "4", **claim})
    copy = Ad.of({"JobStatus": "3", "LastJobStatus": "4", "JobFinishedHookDone": "1"})
    step = decide(Pair(JobId(1, 0), original, JobId(2, 0), copy), Submitted(route="r"), context)
    assert step.ending.outcome is Outcome.COMPLETED


def test_a_claimed_job_that_is_edited_out_of_its_route_gets_no_copy():
    body = "REQUIREMENTS RequestMemory < 1000 && CompletionDate is undefined\nUNIVERSE vanilla"
    current = configuration(JOB_ROUTER_ROUTE_NAMES="r", JOB_ROUTER_ROUTE_r=body)
    context = Context(current.settings, current.table, Evaluator(), 1000)
    free = {"JobStatus": "1", "JobUniverse": "5", "Owner": '"ann"', "RequestMemory": "10"}
    found = match(Ad.of(free), context)
    state = Claimed(route="r", since=0, basis=found.basis, table=found.table)

    def step_with(memory):
        ad = Ad.of(free | CLAIMED | {"CompletionDate": "0", "RequestMemory": memory})
        return decide(Pair(JobId(1, 0), ad), state, context)

    assert isinstance(step_with("10"), steps.Submit)
    assert step_with("64000").ending.outcome is Outcome.NOT_CLAIMED
