"""Periodic policy on a claimed original, which the schedd leaves to the job's manager."""

from evrouter.ads.ad import Ad
from evrouter.ads.expression import Expression
from evrouter.ads.job import Status
from evrouter.config.policy import PolicyRule
from evrouter.pairs import status, steps
from evrouter.pairs.pair import status_of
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
            return steps.RemoveOriginal("The job attribute TimerRemove has passed")
        deadlines.append(min(timer + 1, now.now + interval))
    for rule in now.settings.policy.rules:
        if not rule.removes and status_of(original) == Status.HELD:
            continue
        if rule.test.holds(original):
            return _carry_out(now, original, rule)
        if rule.test.varies_with_time(original):
            deadlines.append(now.now + interval)
    return steps.Rest(min(deadlines, default=None))


def _carry_out(now: Situation, original: Ad, rule: PolicyRule) -> steps.Step:
    reason = rule.reason and rule.reason.evaluate(original)
    if not isinstance(reason, str) or not reason:
        own = original.get(rule.name) if rule.test.text == rule.name else None
        kind = "job attribute" if own else "system macro"
        reason = f"The {kind} {rule.name} expression '{own or rule.test.text}' evaluated to TRUE"
    if rule.removes:
        return steps.RemoveOriginal(reason)
    subcode = rule.subcode and rule.subcode.evaluate(original)
    return status.hold(
        now, original, reason, rule.hold_code, subcode if type(subcode) is int else 0
    )
