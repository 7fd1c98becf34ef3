"""Periodic policy on a claimed original, which the schedd leaves to the job's manager."""

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, one_line, quote
from evrouter.classad.clock import Clock
from evrouter.classad.edit import Edit, Values, unchanged
from evrouter.classad.expression import Expression
from evrouter.classad.job import Status, status_of
from evrouter.config.policy import JOB_POLICY_CODE, PolicyAction, PolicyRule
from evrouter.lifecycle import edits, steps
from evrouter.lifecycle.pair import Job, is_held_by_user
from evrouter.lifecycle.steps import Purpose

_TIMER_REMOVE = Expression("TimerRemove")


def enforce(job: Job, original: Ad) -> steps.Step:
    """The step that a rule calls for, or a rest until one might."""
    return _judge(job, original, _possible_actions(job, original))


def removal(job: Job, original: Ad) -> steps.Write | None:
    return _due(job, original, (PolicyAction.REMOVE,))


def instead_of_copy(job: Job, original: Ad) -> steps.Write | None:
    """For an idle job that is about to get a copy."""
    # Sites hold the jobs that were never routed, and this one is being routed now.
    if attr.ROUTED_TO not in original:
        return removal(job, original)
    return _due(job, original, _possible_actions(job, original))


def _due(job: Job, original: Ad, actions: tuple[PolicyAction, ...]) -> steps.Write | None:
    step = _judge(job, original, actions)
    return step if isinstance(step, steps.Write) else None


def _judge(job: Job, original: Ad, actions: tuple[PolicyAction, ...]) -> steps.Step:
    interval = job.settings.policy_interval
    if not interval:
        return steps.Rest()
    evaluator = job.context.evaluator
    clock = Clock(original, evaluator, job.now, interval)
    timer = evaluator.scalar(_TIMER_REMOVE, original)
    if isinstance(timer, int | float) and timer >= 0:
        if timer < job.now:
            return _remove(
                job, original, _fired("job attribute TimerRemove", original.get("TimerRemove"))
            )
        clock.not_after(timer + 1)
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
        if rule.hold_code == JOB_POLICY_CODE:
            reason = _fired(f"job attribute {rule.name}", original.get(rule.name))
        else:  # HTCondor does not tell the rules of a _NAMES list apart
            reason = _fired(f"system macro SYSTEM_PERIODIC_{rule.action.upper()}", rule.test.text)
    if rule.action is PolicyAction.REMOVE:
        return _remove(job, original, reason)
    subcode = rule.subcode and job.context.evaluator.scalar(rule.subcode, original)
    return edits.hold(job, original, reason, rule.hold_code, subcode if type(subcode) is int else 0)


def _fired(rule: str, expression: str | None) -> str:
    return f"The {rule} expression '{expression}' evaluated to TRUE"


def _remove(job: Job, original: Ad, reason: str) -> steps.Write:
    """Nothing of a claimed job runs, so an edit will do. `condor_rm` would add to the reason."""
    values: Values = {
        "JobStatus": str(Status.REMOVED),
        "EnteredCurrentStatus": str(int(job.now)),
        "RemoveReason": quote(one_line(reason)),
    }
    return steps.Write(Purpose.REMOVE, Edit(job.pair.id, values, unchanged(original, attr.MANAGER)))
