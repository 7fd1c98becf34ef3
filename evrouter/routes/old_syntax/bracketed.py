"""Read one route or transform in the bracketed syntax, and write it as today's statements.

The rules are those of HTCondor 23.9, the last release that runs this syntax.
"""

import re
import unicodedata
from collections.abc import Iterator

from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import canonical, excerpt, survives_long_form
from evrouter.classad.structure import outer_operators, references, split
from evrouter.classad.syntax import TOKEN
from evrouter.classad.value import Scalar
from evrouter.errors import ConfigError
from evrouter.routes.language.parser import UNIVERSES
from evrouter.routes.route import EXPRESSION_SETTINGS

_MEMBER = re.compile(r"([A-Za-z_]\w*)\s*=(.*)", re.ASCII | re.DOTALL)
_RULE = re.compile(r"(copy|delete|set|eval_set)_(.+)", re.IGNORECASE)
_FILLER = re.compile(r"(?>(?:\s+|//[^\n]*|/\*.*?\*/)*)", re.DOTALL)
_EXPRESSIONS = {name.lower() for name in EXPRESSION_SETTINGS} - {"sendidtokens"}
# The stock router refuses a variable called queue; expressions have its value written out.
_NOT_VARIABLES = {"queue", "name", "requirements", "targetuniverse", "overrideroutingentry"}
_UNIVERSE_NAMES = {number: name for name, number in UNIVERSES.items()}
_MAX_INLINED = 1 << 20


def skip_comments(text: str) -> str:
    filler = _FILLER.match(text)
    return text[filler.end() :] if filler else text


def read_ad(text: str) -> tuple[Ad, str]:
    """Return the first `[ ... ]`, with values in the native syntax, and the text after it."""
    text = skip_comments(text)
    closer = next((span for span in outer_operators(text) if span[0] != "["), None)
    if not text.startswith("[") or closer is None or closer[0] != "]":
        raise ConfigError(f"expected `[ name = value; ... ]` at: {_flat(text)}")
    body = TOKEN.sub(
        lambda token: " " if token[0].startswith(("//", "/*")) else token[0], text[1 : closer[1]]
    )
    ad = Ad()
    for member in filter(None, split(body, ";")):
        match = _MEMBER.fullmatch(member)
        if not match or canonical(match[2], long_form=False) is None:
            raise ConfigError(f"not `name = expression`; {_likely_fault(member)} {_flat(member)}")
        ad[match[1]] = match[2].strip()
    return ad, text[closer[2] :]


def _likely_fault(member: str) -> str:
    for token in TOKEN.finditer(member):
        if token[4] == "#":
            return "`#` starts a comment only at the start of a line:"
        if token[4] and not token[4].isascii():
            return f"it holds a {unicodedata.name(token[4], 'stray byte').lower()}:"
    return "is a `;` missing?"


def constant(ad: Ad, name: str) -> Scalar:
    """The value of one of the ad's attributes, with no job in sight."""
    text = ad.get(name)
    return (
        None
        if text is None
        else Evaluator().scalar(Expression(_inline(ad, text), long_form=False), Ad())
    )


def statements(ad: Ad) -> Iterator[str]:
    if (requirements := ad.get("Requirements")) is not None:
        yield f"REQUIREMENTS {_long_form(_unscoped(_inline(ad, requirements)))}"
    if isinstance(universe := constant(ad, "TargetUniverse"), int) and universe:
        yield f"UNIVERSE {_UNIVERSE_NAMES.get(universe, universe)}"

    rules: dict[str, list[tuple[str, str]]] = {"copy": [], "delete": [], "set": [], "eval_set": []}
    for key, (name, text) in sorted(ad.entries.items()):
        if rule := _RULE.fullmatch(name):
            rules[rule[1].lower()].append((rule[2], text))
        elif key not in _NOT_VARIABLES:
            yield f"{name} = {_variable(ad, name, text)}".rstrip()

    for name, _ in rules["copy"]:
        if isinstance(new_name := constant(ad, f"copy_{name}"), str):
            yield f"COPY {name} {new_name}"
    for name, _ in rules["delete"]:
        yield f"DELETE {name}"
    for name, text in rules["set"]:
        yield f"SET {name} {_long_form(text)}"
    for name, text in rules["eval_set"]:
        yield from _evaluation(ad, name, text)


def _variable(ad: Ad, name: str, text: str) -> str:
    if name.lower() in _EXPRESSIONS:
        return _long_form(_unscoped(_inline(ad, text)))
    value = constant(ad, name)
    if isinstance(value, str) and text.startswith('"') and name.lower() != "gridresource":
        return value
    return _long_form(text)


def _evaluation(ad: Ad, name: str, text: str) -> Iterator[str]:
    inlined = _inline(ad, text)
    if inlined != text:
        inlined = _unscoped(inlined)
    elif any(reference.scope == "target" for reference in references(text)):
        yield "# TARGET is undefined on the next line, as in 23.9. Drop it to mean the job."
    line = _long_form(inlined)
    if "\\" in line.replace('\\"', ""):
        yield "# The next line's backslashes are escapes, as in 23.9. Double them to keep them."
    yield f"EVALSET {name} {line}"


def _inline(ad: Ad, text: str, enclosing: tuple[str, ...] = ()) -> str:
    """Write out the route's own attributes, which hide the job's of the same name."""
    for scope, name, start, end in reversed(list(references(text))):
        value = ad.get(name)
        if value is None or scope not in ("", "my"):
            continue
        if name.lower() in enclosing or len(enclosing) > 100 or len(text) > _MAX_INLINED:
            raise ConfigError(f"{name} refers to itself, or grows without end")
        value = _inline(ad, value, (*enclosing, name.lower()))
        text = text[:start] + (value if TOKEN.fullmatch(value) else f"({value})") + text[end:]
    return text


def _unscoped(text: str) -> str:
    """Only an unprefixed name means the job everywhere in today's stock router."""
    for scope, name, start, end in reversed(list(references(text))):
        if scope == "target":
            text = text[:start] + name + text[end:]
    return text


def _long_form(native: str) -> str:
    text = canonical(native, long_form=False)
    if text is None or not survives_long_form(native, long_form=False):
        raise ConfigError(f"today's syntax cannot express {_flat(native)}")
    return text.strip()


def _flat(text: str) -> str:
    return excerpt(" ".join(text.split()))
