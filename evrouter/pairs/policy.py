"""Periodic policy on a claimed original, which the schedd leaves to the job's manager."""

from evrouter.ads.ad import Ad
from evrouter.ads.edit import Edit
from evrouter.ads.encoding import one_line
from evrouter.ads.expression import Expression
from evrouter.ads.job import Status
from evrouter.config.policy import PolicyAction, PolicyRule
from evrouter.pairs import status, steps
from evrouter.pairs.claiming import unchanged
from evrouter.pairs.pair import is_held_by_user, status_of
from evrouter.pairs.situation import Situation

_TIMER_REMOVE = Expression("TimerRemove")


def enforce(now: Situation, original: Ad) -> steps.Step:
    """The step that a rule calls for, or a rest until one might."""
    interval = now.settings.policy_interval
    if not interval:
        return steps.Rest()
    deadlines = []
    timer = _TIMER_REMOVE.evaluate(original)
    if isinstance(timer, int | float) and timer >= 0:
        if timer < now.now:
            return _remove(now, original, "The job attribute TimerRemove has passed")
        deadlines.append(min(timer + 1, now.now + interval))
    actions = _possible_actions(now, original)
    for rule in now.settings.policy.rules:
        if rule.action not in actions:
            continue
        if rule.test.holds(original):
            # A release waits an interval, as in the schedd, or a job would go round without pause.
            held_for = now.now - (original.integer("EnteredCurrentStatus") or 0)
            if rule.action is not PolicyAction.RELEASE or not 0 <= held_for < interval:
                return _carry_out(now, original, rule)
            deadlines.append(now.now + interval - held_for)
        elif rule.test.varies_with_time(original):
            deadlines.append(now.now + interval)
    return steps.Rest(min(deadlines, default=None))


def _possible_actions(now: Situation, original: Ad) -> tuple[PolicyAction, ...]:
    if status_of(original) != Status.HELD:
        return (PolicyAction.HOLD, PolicyAction.REMOVE)
    # A hold that came from the copy is for the copy's own policy to release.
    if now.pair.hold_is_mirrored or is_held_by_user(original):
        return (PolicyAction.REMOVE,)
    return (PolicyAction.RELEASE, PolicyAction.REMOVE)


def _carry_out(now: Situation, original: Ad, rule: PolicyRule) -> steps.Step:
    if rule.action is PolicyAction.RELEASE:
        return status.change(now, original, Status.IDLE)
    reason = rule.reason and rule.reason.evaluate(original)
    if not isinstance(reason, str) or not reason:
        own = original.get(rule.name) if rule.test.text == rule.name else None
        kind = "job attribute" if own else "system macro"
        reason = f"The {kind} {rule.name} expression '{own or rule.test.text}' evaluated to TRUE"
    if rule.action is PolicyAction.REMOVE:
        return _remove(now, original, reason)
    subcode = rule.subcode and rule.subcode.evaluate(original)
    return status.hold(
        now, original, reason, rule.hold_code, subcode if type(subcode) is int else 0
    )


def _remove(now: Situation, original: Ad, reason: str) -> steps.Edit:
    edit = Edit(now.pair.job, {}, unchanged(original), remove_reason=one_line(reason))
    return steps.Edit(steps.Purpose.REMOVE, edit)
