"""ClassAd expressions as text: their two string syntaxes, and the names that they mention.

In *long form* a backslash escapes only a quote. In the *native* syntax it works as in C. The
bindings parse only the native one strictly, so everything is translated into it first.
"""

import re
from itertools import islice
from typing import NamedTuple

ATTRIBUTE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
KEYWORDS = frozenset({"true", "false", "undefined", "error", "is", "isnt"})
SCOPES = frozenset({"my", "target", "self", "parent", "root", "toplevel"})

# The library recurses once for each operator of a chain, and overflows the C stack on long ones.
MAX_OPERATORS = 20_000

# Stand-ins for the characters by which a job's text could end a string or start a macro.
# No decoded text holds a high surrogate.
_DOLLAR, _QUOTE, _BACKSLASH = "\ud824", "\ud822", "\ud85c"

# Groups are atomic, not possessive: Python before 3.11.5 gets `(...)*+` wrong.
# In long form, a backslash and a quote at the very end are a backslash and the closing quote.
_LONG_STRING = r'"(?>(?:[^"\\]++|\\"(?!\Z)|\\)*)"'
_NATIVE_STRING = r'"(?>(?:[^"\\]++|\\.)*)"'
_QUOTED_NAME = r"'(?>(?:[^'\\]++|\\.)*)'"
_COMMENT = r"//[^\n]*+|/\*.*?(?:\*/|\Z)"
_PASTED_STRING = (
    rf"{_QUOTE}(?>(?:[^{_QUOTE}{_BACKSLASH}]++|{_BACKSLASH}{_QUOTE}(?!\Z)|{_BACKSLASH})*)"
)
_UNCLOSED = r"""["'].*"""


def _strings(string: str) -> re.Pattern[str]:
    pasted = _PASTED_STRING + f"{_QUOTE}?"
    return re.compile(rf"({string})|({pasted})|{_QUOTED_NAME}|{_COMMENT}|{_UNCLOSED}", re.DOTALL)


_LONG_STRINGS = _strings(_LONG_STRING)
_NATIVE_STRINGS = _strings(_NATIVE_STRING)
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_SPACED_QUOTE = re.compile(r'\s*"')
_LITERAL = re.compile(
    r'"[^"\0\ud800-\udbff]*+"|-?[1-9][0-9]{0,17}|0|true|false|undefined|error'
    r"|(?:0|-?[1-9][0-9]{0,14})\.0"
)

# One token of native text. The groups are: name, what follows the name, quoted name, operator.
TOKEN = re.compile(
    rf"{_NATIVE_STRING}|{_COMMENT}|[0-9][\w.]*+(?:(?<=[eE])[-+][0-9]+)?"
    rf"|([A-Za-z_]\w*+)(?=\s*+(\(\s*+\)|[.(]|))|({_QUOTED_NAME})|{_UNCLOSED}"
    r"|(=\?=|=!=|[=!<>]=|&&|\|\||\?\s*+:|\S)",
    re.ASCII | re.DOTALL,
)
_OPERATOR = re.compile(
    rf"{_NATIVE_STRING}|{_COMMENT}|{_QUOTED_NAME}|{_UNCLOSED}"
    r"|([=!<>][?!]?=|&&|\|\||[-+*/%<>&|^?!~\[]|\.(?![0-9])|(?i:is(?:nt)?)\b)",
    re.ASCII | re.DOTALL,
)

ALWAYS_VARYING = frozenset({"time", "currenttime", "daytime", "random", "eval"})
_VARYING_WITHOUT_ARGUMENTS = frozenset({"formattime", "abstime", "splittime"})

# With these alone, time and memory grow no faster than the text. Lists, nested ads, patterns and
# `eval()` can each be made to take exponential time.
PLAIN_FUNCTIONS = frozenset(
    """
    bool ceiling floor ifthenelse int isboolean iserror isinteger isreal isstring isundefined
    quantize random real round size strcat strcmp stricmp string stringlistimember stringlistmember
    stringlistsize substr time tolower toupper
    """.split()  # noqa: SIM905
)


def is_literal(text: str) -> bool:
    """Whether `text` is one of the common constants, spelt as HTCondor would print it."""
    return _LITERAL.fullmatch(text) is not None


def protect(text: str) -> str:
    """Make a job's text inert while it passes through macros. `reveal` undoes it."""
    return text.replace("$", _DOLLAR).replace('"', _QUOTE).replace("\\", _BACKSLASH)


def reveal(text: str) -> str:
    if text.isascii():
        return text
    return text.replace(_DOLLAR, "$").replace(_QUOTE, '"').replace(_BACKSLASH, "\\")


def is_protected(text: str) -> bool:
    return _DOLLAR in text or _QUOTE in text or _BACKSLASH in text


def to_native(text: str, *, long_form: bool) -> str:
    """Return what the bindings can parse. Protected text inside a string stays inside it."""

    def translate(match: re.Match[str]) -> str:
        if match[2]:
            return to_native(reveal(match[2]), long_form=long_form)
        if not match[1]:
            return match[0]
        inner, after = match[1][1:-1], ""
        if long_form:
            inner = inner.replace('\\"', _QUOTE).replace("\\", _BACKSLASH)
            if _SPACED_QUOTE.match(text, match.end()):
                after = "@"  # Only the native syntax joins adjacent strings; keep it an error.
        elif is_protected(inner):
            # The administrator's backslash must not cancel the escape of the job's character.
            inner = _ESCAPE.sub(lambda pair: pair[1] if is_protected(pair[1]) else pair[0], inner)
        return '"' + inner.replace(_BACKSLASH, "\\\\").replace(_QUOTE, '\\"') + '"' + after

    if '"' in text or _QUOTE in text:
        text = (_LONG_STRINGS if long_form else _NATIVE_STRINGS).sub(translate, text)
    if text.isascii():
        return text
    return _SURROGATE.sub(lambda byte: f"\\{ord(byte[0]) & 0xFF:03o}", reveal(text))


def has_too_many_operators(native: str) -> bool:
    if len(native) <= MAX_OPERATORS:
        return False
    operators = (match for match in _OPERATOR.finditer(native) if match[1])
    return any(islice(operators, MAX_OPERATORS, None))


def target_as_my(native: str) -> str:
    """Make `TARGET.x` mean the ad that the expression is evaluated in."""

    def replace(match: re.Match[str]) -> str:
        is_scope = match[1] and match[1].lower() == "target" and native[match.start() - 1] != "."
        return "MY" if is_scope else match[0]

    if "target" not in native.lower():
        return native
    native = " " + native
    return TOKEN.sub(replace, native)[1:]


class Mentions(NamedTuple):
    """What an expression can depend on. It may name too much, never too little."""

    names: tuple[str, ...]
    """Attributes, in lower case."""
    whole_ad: bool
    varies: bool
    """The clock or chance has a say."""
    external: bool
    """It reads the machine's accounts, so its result must not be kept."""
    plain_references: tuple[str, ...] | None
    """Each reference to an attribute, or None if there is more than operators and plain calls."""


def mentions(native: str) -> Mentions:
    names = []
    whole_ad = varies = external = intricate = False
    for token in TOKEN.finditer(native):
        word, after, quoted, operator = token.groups("")
        name = (word or quoted[1:-1]).lower()
        if not name:
            intricate |= operator in ("{", "[") or token[0].startswith(("//", "/*"))
        elif after.startswith("("):
            intricate |= name not in PLAIN_FUNCTIONS
            whole_ad |= name == "eval"
            external |= name == "userhome"
            varies |= name in ALWAYS_VARYING
            varies |= after != "(" and name in _VARYING_WITHOUT_ARGUMENTS
        elif name in SCOPES:
            whole_ad |= after != "."
        elif quoted or name not in KEYWORDS:
            varies |= name == "currenttime"
            whole_ad |= "\\" in name
            intricate |= bool(quoted)
            names.append(name)
    plain = None if intricate or whole_ad else tuple(names)
    return Mentions(tuple(dict.fromkeys(names)), whole_ad, varies, external, plain)
