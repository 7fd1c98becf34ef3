"""The one function that says what to do next with a job: at start, after a crash, and always.

A job is claimed and gets a copy, which it follows to its end (`following`). Once an ending is
known, it is released to its schedd (`leaving`).
"""

from evrouter.classad.ad import Ad
from evrouter.classad.job import Status, status_of
from evrouter.config.hooks import HookType
from evrouter.lifecycle import (
    edits,
    following,
    leaving,
    passing_on,
    policy,
    steps,
    take_back,
    upgrade,
)
from evrouter.lifecycle.pair import Claim, Job, Pair, claim_of, is_being_made
from evrouter.lifecycle.states import (
    Adopted,
    Chosen,
    Claimed,
    Editing,
    Ended,
    Ending,
    Outcome,
    Paired,
    Routing,
    State,
    Submitted,
    Unrouted,
)
from evrouter.lifecycle.steps import Purpose
from evrouter.routes.configuration import Context
from evrouter.routes.final_ad import before_claim
from evrouter.routes.plan import NO_MATCH, match, why_not_candidate

_LOST_ITS_ROUTE = "its route no longer matches it"


def decide(pair: Pair, state: State, context: Context) -> steps.Step:
    job, original = Job(pair, state, context), pair.original
    if not isinstance(state, Unrouted):
        context.evaluator.admit(original, pair.copy)
    if isinstance(state, Ended):
        return leaving.next_step(job, state)
    is_ours = original is not None and claim_of(original, job.settings.name) is Claim.OURS
    if pair.owed_cleanup and isinstance(state, Unrouted) and not is_ours and pair.copy is None:
        return job.cleanup or steps.Rest()  # an earlier process ran the translate hook
    if original is None:
        if isinstance(state, Unrouted) and pair.copy is None:
            return steps.Choose(NO_MATCH)
        return _end(Outcome.REMOVED, "the job has left the queue")
    if isinstance(state, Editing):
        return _while_unclaimed(job, state, original)
    if is_ours:
        return _while_claimed(job, original)
    if isinstance(state, Claimed | Paired) or pair.copy is not None:
        return _end(Outcome.ABANDONED, "the job is no longer claimed by this router")
    if isinstance(state, Chosen):
        return _while_unclaimed(job, state, original)
    if edit := upgrade.repair(job, original):
        return steps.Write(Purpose.REPAIR, edit)
    return steps.Choose(match(original, context))


def _while_unclaimed(job: Job, state: Routing, original: Ad) -> steps.Step:
    if obstacle := why_not_candidate(original, job.settings):
        return _end(Outcome.NOT_CLAIMED, obstacle.text)
    if state.translation is None and not state.basis.fits(original):
        return steps.Forget()
    if _has_lost_its_route(job, state, original):
        return _end(Outcome.NOT_CLAIMED, _LOST_ITS_ROUTE)
    hook = None if state.translation else job.hook(HookType.TRANSLATE)
    if isinstance(state, Editing):
        return steps.Translate(hook) if hook else steps.EditInPlace()
    # Policy is ours to carry out only once the job is claimed.
    if hook or not job.settings.claims_in_submit or policy.instead_of_copy(job, original):
        return steps.Write(Purpose.CLAIM, edits.claim(job, original))
    return steps.Submit(edits.claim(job, original))


def _while_claimed(job: Job, original: Ad) -> steps.Step:
    pair, state = job.pair, job.state
    status, copy = status_of(original), pair.copy
    if isinstance(state, Unrouted) or (isinstance(state, Routing) and copy):
        return steps.Adopt(passing_on.marks_to_adopt(original, copy))
    if isinstance(state, Chosen):  # the answer to the claim was lost
        return steps.Write(Purpose.CLAIM, edits.claim(job, original))
    if status == Status.REMOVED:
        return _end(Outcome.REMOVED, original.string("RemoveReason"))
    if pair.has_result or pair.copy_completed:
        return following.finish(job, original)
    if status == Status.HELD and not pair.hold_is_mirrored:
        if copy and status_of(copy) == Status.COMPLETED:
            return steps.Rest()  # its work is done, and must not be thrown away
        return _end(Outcome.HELD, original.string("HoldReason"))
    if isinstance(state, Claimed) and status == Status.IDLE:
        if step := policy.instead_of_copy(job, original):
            return step
        if _has_lost_its_route(job, state, original):
            return _end(Outcome.NOT_CLAIMED, _LOST_ITS_ROUTE)
        if state.translation is None and (hook := job.hook(HookType.TRANSLATE)):
            return steps.Translate(hook)
        claim = edits.claim(job, original) if job.settings.claims_in_submit else None
        return steps.Submit(claim)
    if copy is None and isinstance(state, Submitted):
        return _end(Outcome.COPY_REMOVED, "the copy was removed as soon as it was submitted")
    if copy is None:
        return _end(Outcome.ABANDONED, "the job is claimed but has no copy")
    if take_back.has_begun(copy):
        return _end(
            Outcome.TAKEN_BACK, f"copy {pair.copy_id} was idle for longer than TakeBackAfter"
        )
    if pair.copy_gone or status_of(copy) == Status.REMOVED:
        return following.after_removal(job, original, copy)
    if isinstance(state, Adopted) and is_being_made(copy) and not copy.is_defined("StageInFinish"):
        return _end(Outcome.ABANDONED, "the submit was cut short before the copy was complete")
    return following.follow(job, original, copy)


def _has_lost_its_route(job: Job, state: Routing, original: Ad) -> bool:
    """Since they matched, a reload may have changed the route, or a user the job."""
    ad = state.translation.given if state.translation else original
    if state.table == job.context.table.serial and state.basis.fits(ad):
        return False
    found = match(before_claim(ad), job.context)
    return found.routes.get(state.route) is not isinstance(state, Editing)


def _end(outcome: Outcome, reason: str | None) -> steps.End:
    return steps.End(Ending(outcome, reason or ""))
