"""Claim a job with three plain writes, reading it again after each.

A conditional edit would make the schedd scan its whole queue for every job. Instead:

1. mark: write our name as the claimant. Of two evrouters, only the last to do so can win.
2. lock: `Managed = "External"`. After it no other router claims the job and it cannot start.
   The write is harmless if another router has just claimed it, or if it has just started.
3. claim: `ManagedManager`, only if the job was seen idle, locked and marked by us.
"""

from evrouter.ads.ad import Ad, quote
from evrouter.ads.edit import EditStage
from evrouter.ads.job import Status
from evrouter.pairs import attributes as attr
from evrouter.pairs import steps
from evrouter.pairs.endings import Ending, Outcome
from evrouter.pairs.memory import Stage
from evrouter.pairs.pair import status_of
from evrouter.pairs.situation import Situation
from evrouter.pairs.steps import Purpose
from evrouter.routes.candidate import why_not_candidate

# Time for another evrouter, whose lock bears our mark, to take its third step.
_GRACE = 3


def while_free(now: Situation, original: Ad) -> steps.Step:
    name, stage = now.settings.name, now.memory.stage
    why_not = why_not_candidate(original, name)
    if why_not is None and stage is Stage.CHOSEN:
        return _write(now, Purpose.MARK, attr.CLAIMANT, name)
    if why_not is None and stage is Stage.MARKED and original.string(attr.CLAIMANT) == name:
        return _write(now, Purpose.LOCK, attr.MANAGED, "External")
    return steps.Conclude(Ending(Outcome.NOT_CLAIMED, why_not or "another router wants it"))


def while_half_claimed(now: Situation, original: Ad) -> steps.Step:
    if now.memory.stage is not Stage.LOCKED:
        return steps.Conclude(Ending(Outcome.ABANDONED, "a claim was cut short", now.now + _GRACE))
    if status_of(original) != Status.IDLE:
        return steps.Conclude(Ending(Outcome.NOT_CLAIMED, "it is no longer idle"))
    return _write(now, Purpose.CLAIM, attr.MANAGER, now.settings.name)


def give_back(now: Situation, original: Ad, *, half_claimed: bool) -> steps.Edit:
    """The claim in reverse, so that a crash on the way leaves a half claim that is ours."""
    done = status_of(original) == Status.COMPLETED
    managed = {attr.MANAGED: quote("ScheddDone" if done else "Schedd")}
    name = quote(now.settings.name)
    if half_claimed:
        no_manager = f'({attr.MANAGER} ?: "") == "" && {attr.CLAIMANT} =?= {name}'
        stages = [EditStage(managed, only_if=no_manager)]
    else:
        stages = [EditStage({attr.MANAGER: '""'}), EditStage(managed)]
        if original.get(attr.CLAIMANT) != name:
            stages.insert(0, EditStage({attr.CLAIMANT: name}))
    return steps.Edit(Purpose.GIVE_BACK, now.pair.job, stages)


def _write(now: Situation, purpose: Purpose, name: str, text: str) -> steps.Edit:
    return steps.Edit(purpose, now.pair.job, [EditStage({name: quote(text)})])
