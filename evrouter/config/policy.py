"""Periodic expressions, which the schedd does not evaluate for a claimed job."""

import re
from dataclasses import dataclass
from enum import StrEnum

from evrouter.classad.expression import Expression
from evrouter.classad.parsing import excerpt
from evrouter.config.findings import Finding, advice
from evrouter.config.values import SettingReader
from evrouter.errors import ConfigError

_UNEXPANDED = re.compile(r"(?<!\$)\$\([^)]*\)")

JOB_POLICY_CODE = 3
SYSTEM_POLICY_CODE = 26


class PolicyAction(StrEnum):
    HOLD = "Hold"
    RELEASE = "Release"
    REMOVE = "Remove"


@dataclass(frozen=True)
class PolicyRule:
    name: str
    test: Expression
    reason: Expression | None
    subcode: Expression | None
    hold_code: int
    action: PolicyAction


@dataclass(frozen=True)
class Policy:
    rules: tuple[PolicyRule, ...]
    # Settings that are missing or no expression. The schedd ignores those too.
    ignored: tuple[Finding, ...]


def read_policy(values: SettingReader) -> Policy:
    """The job's own rules and the site's, in the order in which HTCondor tries them."""
    rules, ignored = [], []

    def system(name: str) -> Expression | None:
        try:
            return values.expression(name)
        except ConfigError:
            message = f"{name} is ignored, by the schedd too: it is no expression"
            if stray := _UNEXPANDED.search(values.text(name) or ""):
                message += f"; `{excerpt(stray[0])}` is no macro, so drop its $"
            ignored.append(advice(None, values.config.origin(name), message))
            return None

    for action in PolicyAction:
        own = f"Periodic{action}"
        test, reason, subcode = (Expression(own + end) for end in ("", "Reason", "SubCode"))
        rules.append(PolicyRule(own, test, reason, subcode, JOB_POLICY_CODE, action))
        base = f"SYSTEM_PERIODIC_{action.upper()}"
        named = [f"{base}_{tag}" for tag in values.names(f"{base}_NAMES")]
        for name in named:
            if values.config.raw(name) is None:
                where = values.config.origin(f"{base}_NAMES")
                ignored.append(advice(None, where, f"{base}_NAMES lists {name}, which is not set"))
        for name in (*named, base):
            if system_test := system(name):
                details = system(f"{name}_REASON"), system(f"{name}_SUBCODE")
                rules.append(PolicyRule(name, system_test, *details, SYSTEM_POLICY_CODE, action))
    return Policy(tuple(rules), tuple(ignored))
