"""Findings about calls: functions that do not exist, bad patterns, and maps that are not there."""

import difflib
from collections.abc import Iterator

from evrouter.classad import host_pcre2
from evrouter.classad.ad import encode
from evrouter.classad.evaluator import constant
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import canonical, excerpt
from evrouter.classad.syntax import KEYWORDS, TOKEN
from evrouter.config.findings import Finding
from evrouter.config.table import ConfigTable
from evrouter.config.user_maps import why_map_is_empty
from evrouter.routes.lint.known_names import FUNCTIONS
from evrouter.routes.lint.scope import FROM_THE_JOB
from evrouter.routes.lint.uses import Use

_TAKE_A_PATTERN = {
    "regexp",
    "regexpmember",
    "regexps",
    "replace",
    "replaceall",
    "stringlist_regexpmember",
}
_ADD_FUNCTIONS = ("CLASSAD_USER_LIBS", "CLASSAD_USER_PYTHON_MODULES")


def check_calls(config: ConfigTable, use: Use) -> Iterator[Finding]:
    for name, first in _calls(use.native):
        key = name.lower()
        if key not in FUNCTIONS:
            likely = difflib.get_close_matches(key, FUNCTIONS, 1, 0.7)
            hint = f"; did you mean {FUNCTIONS[likely[0]]}()?" if likely else ""
            yield use.finding(
                f"HTCondor has no function {name}(), so the call is `error`{hint}",
                is_certain=use.is_certain and not any(map(config.raw, _ADD_FUNCTIONS)),
            )
        elif first is not None and key in _TAKE_A_PATTERN:
            try:
                host_pcre2.Pattern(encode(first))
            except host_pcre2.PatternError as failure:
                # With the option x, what follows a # is a comment.
                is_certain = use.is_certain and "#" not in first
                yield use.finding(f'"{excerpt(first)}" is {failure}', is_certain=is_certain)
        elif first is not None and key == "usermap" and use.is_evaluated:
            yield from _map(config, use, first)


def _map(config: ConfigTable, use: Use, name: str) -> Iterator[Finding]:
    # After a dot comes the method whose lines of the map count.
    if fault := why_map_is_empty(config, name.partition(".")[0]):
        is_certain = use.is_certain and fault.is_certain
        yield use.finding(f"userMap() maps nobody: {fault.reason}", is_certain=is_certain)


def _calls(native: str) -> Iterator[tuple[str, str | None]]:
    """Each function that is called, with its first argument if that is a fixed string."""
    tokens = list(TOKEN.finditer(native))
    for index, token in enumerate(tokens):
        name = token[1]
        if not name or not token[2].startswith("("):
            continue
        if name.lower() in KEYWORDS or FROM_THE_JOB in name:
            continue
        first, after = [*(each[0] for each in tokens[index + 2 : index + 4]), "", ""][:2]
        is_fixed = first[:1] == '"' and after == "," and FROM_THE_JOB not in first
        if is_fixed and canonical(first, long_form=False):
            yield name, str(constant(Expression(first, long_form=False)))
        else:
            yield name, None
