"""The one function that says what to do next with a job: at start, after a crash, and always.

A job is claimed (`claiming`), gets a copy that it follows to its end (`following`), and once an
ending is known is given back (`leaving`).
"""

from evrouter.ads.ad import Ad
from evrouter.ads.job import Status
from evrouter.config.hooks import HookType
from evrouter.pairs import attributes as attr
from evrouter.pairs import claiming, following, in_place, leaving, steps, upgrade
from evrouter.pairs.endings import Ending, Outcome
from evrouter.pairs.memory import Stage
from evrouter.pairs.pair import Claim, claim_of, is_being_made, is_released, status_of
from evrouter.pairs.situation import Situation
from evrouter.routes.candidate import why_not_candidate


def decide(now: Situation) -> steps.Step:
    pair, memory = now.pair, now.memory
    original = pair.original
    if memory.ending:
        return leaving.next_step(now, memory.ending)
    if original is None:
        if memory.stage is Stage.UNKNOWN and pair.copy is None:
            return steps.Choose()
        return _end(Outcome.REMOVED, "the job has left the queue")
    if memory.in_place:
        return in_place.next_step(now, original)
    claim = claim_of(original, now.settings.name)
    if claim is Claim.OURS:
        return _while_claimed(now, original)
    if memory.stage >= Stage.CLAIMED or pair.copy is not None:
        return _end(Outcome.ABANDONED, "the job is no longer claimed by this router")
    if memory.stage is Stage.CHOSEN:
        return _while_free(now, original)
    if edit := upgrade.repair(pair.job, original, now.settings.name):
        return steps.Edit(steps.Purpose.REPAIR, edit)
    return steps.Choose()


def _while_free(now: Situation, original: Ad) -> steps.Step:
    if why_not := why_not_candidate(original, now.settings.name):
        return _end(Outcome.NOT_CLAIMED, why_not)
    if now.settings.claims_in_submit and HookType.TRANSLATE not in now.hooks.hooks:
        return steps.Submit()
    return steps.Edit(steps.Purpose.CLAIM, claiming.claim(now, original))


def _while_claimed(now: Situation, original: Ad) -> steps.Step:
    pair, memory = now.pair, now.memory
    status, copy = status_of(original), pair.copy
    if memory.stage is Stage.UNKNOWN:
        return steps.Adopt()
    if status == Status.REMOVED:
        return _end(Outcome.REMOVED, original.string("RemoveReason"))
    # From here on the result is safe in the original, whatever becomes of the copy.
    has_result = not pair.copy_may_run and (
        original.is_true(attr.FINALIZED)
        or (status == Status.COMPLETED and (copy is None or is_released(copy)))
    )
    if has_result or pair.copy_completed:
        return following.finish(now, original, has_result=has_result)
    if status == Status.HELD and not pair.hold_is_mirrored:
        if copy and status_of(copy) == Status.COMPLETED:
            return steps.Rest()  # its work is done, and must not be thrown away
        return _end(Outcome.HELD, original.string("HoldReason"))
    if copy is None:
        if memory.stage >= Stage.SUBMITTED and memory.chosen_at:
            return _end(Outcome.COPY_REMOVED, "the copy was removed as soon as it was submitted")
        if memory.stage >= Stage.SUBMITTED or status != Status.IDLE:
            return _end(Outcome.ABANDONED, "the job is claimed but has no copy")
        if memory.translated is None and HookType.TRANSLATE in now.hooks.hooks:
            return steps.Translate()
        return steps.Submit()
    if pair.copy_gone or status_of(copy) == Status.REMOVED:
        return following.after_removal(now, original, copy)
    made_here = memory.chosen_at and memory.stage >= Stage.SUBMITTED
    if is_being_made(copy) and not made_here and not copy.is_defined("StageInFinish"):
        return _end(Outcome.ABANDONED, "the submit was cut short before the copy was complete")
    return following.follow(now, original, copy)


def _end(outcome: Outcome, reason: str | None) -> steps.Conclude:
    return steps.Conclude(Ending(outcome, reason or ""))
