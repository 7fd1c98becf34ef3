"""Periodic hold and remove expressions, which the schedd does not evaluate for a claimed job."""

from dataclasses import dataclass

from evrouter.ads.expression import Expression
from evrouter.config.values import Values

JOB_POLICY_CODE = 3
SYSTEM_POLICY_CODE = 26


@dataclass(frozen=True)
class PolicyRule:
    name: str
    test: Expression
    reason: Expression | None
    subcode: Expression | None
    hold_code: int
    removes: bool


def read_policy(values: Values) -> tuple[PolicyRule, ...]:
    """The job's own rules and the site's, in the order in which HTCondor tries them."""
    rules = []
    for action in ("Hold", "Remove"):
        removes = action == "Remove"
        own = f"Periodic{action}"
        test, reason, subcode = (Expression(own + end) for end in ("", "Reason", "SubCode"))
        rules.append(PolicyRule(own, test, reason, subcode, JOB_POLICY_CODE, removes))
        base = f"SYSTEM_PERIODIC_{action.upper()}"
        for name in (*(f"{base}_{tag}" for tag in values.names(f"{base}_NAMES")), base):
            if system_test := values.expression(name):
                details = values.expression(f"{name}_REASON"), values.expression(f"{name}_SUBCODE")
                rules.append(PolicyRule(name, system_test, *details, SYSTEM_POLICY_CODE, removes))
    return tuple(rules)
