"""Periodic policy on a claimed original, which the schedd leaves to the job's manager."""

from evrouter.classad.ad import Ad, one_line
from evrouter.classad.clock import Clock
from evrouter.classad.edit import Edit, unchanged
from evrouter.classad.expression import Expression
from evrouter.classad.job import Status, status_of
from evrouter.config.policy import PolicyAction, PolicyRule
from evrouter.lifecycle import edits, steps
from evrouter.lifecycle.pair import Job, is_held_by_user
from evrouter.lifecycle.steps import Purpose

_TIMER_REMOVE = Expression("TimerRemove")


def enforce(job: Job, original: Ad) -> steps.Step:
    """The step that a rule calls for, or a rest until one might."""
    interval = job.settings.policy_interval
    if not interval:
        return steps.Rest()
    evaluator = job.context.evaluator
    clock = Clock(original, evaluator, job.now, interval)
    timer = evaluator.scalar(_TIMER_REMOVE, original)
    if isinstance(timer, int | float) and timer >= 0:
        if timer < job.now:
            return _remove(job, original, "The job attribute TimerRemove has passed")
        clock.not_after(timer + 1)
    actions = _possible_actions(job, original)
    for rule in job.settings.policy.rules:
        if rule.action in actions and clock.test(rule.test).is_true:
            # A release waits an interval, as in the schedd, or a job would go round without pause.
            held_for = job.now - (original.integer("EnteredCurrentStatus") or 0)
            if rule.action is not PolicyAction.RELEASE or not 0 <= held_for < interval:
                return _carry_out(job, original, rule)
            clock.not_after(job.now + interval - held_for)
    return steps.Rest(clock.until)


def _possible_actions(job: Job, original: Ad) -> tuple[PolicyAction, ...]:
    if status_of(original) != Status.HELD:
        return (PolicyAction.HOLD, PolicyAction.REMOVE)
    # A hold that came from the copy is for the copy's own policy to release.
    if job.pair.hold_is_mirrored or is_held_by_user(original):
        return (PolicyAction.REMOVE,)
    return (PolicyAction.RELEASE, PolicyAction.REMOVE)


def _carry_out(job: Job, original: Ad, rule: PolicyRule) -> steps.Step:
    if rule.action is PolicyAction.RELEASE:
        return edits.change_status(job, original, Status.IDLE)
    reason = rule.reason and job.context.evaluator.scalar(rule.reason, original)
    if not isinstance(reason, str) or not reason:
        own = original.get(rule.name) if rule.test.text == rule.name else None
        kind = "job attribute" if own else "system macro"
        reason = f"The {kind} {rule.name} expression '{own or rule.test.text}' evaluated to TRUE"
    if rule.action is PolicyAction.REMOVE:
        return _remove(job, original, reason)
    subcode = rule.subcode and job.context.evaluator.scalar(rule.subcode, original)
    return edits.hold(job, original, reason, rule.hold_code, subcode if type(subcode) is int else 0)


def _remove(job: Job, original: Ad, reason: str) -> steps.Write:
    edit = Edit(job.pair.id, {}, unchanged(original), remove_reason=one_line(reason))
    return steps.Write(Purpose.REMOVE, edit)
