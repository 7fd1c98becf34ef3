"""Turn the lines of a route or transform into statements."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from evrouter.classad.expression import Expression
from evrouter.classad.host_pcre2 import PatternError
from evrouter.classad.parsing import ExpressionError
from evrouter.routes.language.name_pattern import NamePattern
from evrouter.routes.language.statements import (
    Assign,
    Branch,
    Command,
    Conditional,
    Invalid,
    Skipped,
    Statement,
    Transform,
    TransformError,
)

MAX_NESTING = 63
UNIVERSES = {
    "standard": 1,
    "vanilla": 5,
    "scheduler": 7,
    "mpi": 8,
    "grid": 9,
    "java": 10,
    "parallel": 11,
    "local": 12,
    "vm": 13,
}
OLD_SYNTAX = "HTCondor has dropped the bracketed syntax; `evrouter convert` prints today's form"

_COMMANDS = ("SET", "DEFAULT", "EVALSET", "EVALMACRO", "COPY", "RENAME", "DELETE")
_HEADERS = ("NAME", "REQUIREMENTS", "UNIVERSE", "TRANSFORM")
_SPACE = " \t\r\f\v"
_FLAGS = re.ASCII | re.IGNORECASE
_HEADER = re.compile(rf"({'|'.join(_HEADERS)})\s++(?![=:])(.*)", _FLAGS)
_CONTROL = re.compile(r":?(if|elif|else|endif)(?:\s+(.*))?", _FLAGS)
_ASSIGNMENT = re.compile(r"([^\s=:]++)(?:\s*+=|\s++(@|\+(?:([,;|&*])\3?)?)=)\s*(.*)", _FLAGS)
_DIRECTIVE = re.compile(r"@?(include|use|error|warning)(?:\s[^=:@+]*)?:\s*(.*)", _FLAGS)
_WORD = re.compile(r"""\s*+(?:"([^"]*)"?|'([^']*)'?|(\S+))\s*(.*)""", _FLAGS)
_REGEX = re.compile(r"/([^/]*)/([gmiU]*)(?:\s+(.*))?", re.ASCII)
_LEADING_SEPARATOR = re.compile(r"[=,](?:\s+|$)", re.ASCII)


@dataclass
class _OpenIf:
    """The branches so far, each as its line, its condition and its statements."""

    branches: list[tuple[Statement, str | None, list[Statement]]] = field(default_factory=list)

    def close(self) -> Conditional:
        branches = tuple(
            Branch(line.text, line.where, condition, tuple(body))
            for line, condition, body in self.branches
        )
        return Conditional(branches[0].text, branches[0].where, branches)


def is_old_syntax(text: str) -> bool:
    return text.lstrip().startswith(("[", "/*"))


def parse_transform(name: str, where: str, lines: list[tuple[str, str]]) -> Transform:
    """Parse (text, origin) lines. Raises TransformError for what spoils the whole transform."""
    stripped = [Statement(text.strip(_SPACE), origin) for text, origin in lines]
    kept = [line for line in stripped if line.text and line.text[0] != "#"]
    if kept and is_old_syntax(kept[0].text):
        raise TransformError(where, OLD_SYNTAX)
    headers, body = [], []
    requirements = universe = None
    for line in kept:
        header = _HEADER.fullmatch(line.text)
        if not header:
            body.append(line)
            continue
        keyword, argument = header[1].upper(), header[2]
        headers.append(Command(line.text, line.where, keyword, "", argument))
        if keyword == "REQUIREMENTS":
            requirements = _requirements(line, argument)
        elif keyword == "UNIVERSE":
            universe = universe_number(argument)
        elif keyword == "TRANSFORM":
            break
    return Transform(name, where, _nest(iter(body)), requirements, universe, tuple(headers))


def universe_number(text: str) -> int | None:
    number = re.match(r"[0-9]{1,9}", text)
    return (int(number[0]) if number else UNIVERSES.get(text.lower())) or None


def _requirements(line: Statement, text: str) -> Expression:
    try:
        return Expression(text)
    except ExpressionError:
        hint = "; REQUIREMENTS takes no macros" if "$" in text else ""
        raise TransformError.at(line, f"not a valid ClassAd expression{hint}") from None


def _nest(lines: Iterator[Statement]) -> tuple[Statement, ...]:
    top: list[Statement] = []
    open_ifs: list[_OpenIf] = []

    def add(statement: Statement) -> None:
        (open_ifs[-1].branches[-1][2] if open_ifs else top).append(statement)

    for line in lines:
        control = _CONTROL.fullmatch(line.text)
        if not control:
            if line.text.upper() != "TRANSFORM":
                add(_statement(line, lines))
            continue
        keyword, condition = control[1].lower(), control[2] or ""
        if keyword == "if":
            if len(open_ifs) == MAX_NESTING:
                raise TransformError.at(line, f"`if` is nested more than {MAX_NESTING} deep")
            open_ifs.append(_OpenIf())
        elif not open_ifs:
            raise TransformError.at(line, "there is no `if` before it")
        elif keyword == "endif":
            add(open_ifs.pop().close())
            continue
        elif open_ifs[-1].branches[-1][1] is None:
            raise TransformError.at(line, "it comes after `else`")
        open_ifs[-1].branches.append((line, None if keyword == "else" else condition, []))
    if open_ifs:
        raise TransformError.at(open_ifs[-1].branches[0][0], "there is no `endif` for it")
    return tuple(top)


def _statement(line: Statement, following: Iterator[Statement]) -> Statement:
    if assignment := _ASSIGNMENT.fullmatch(line.text):
        name, operator, _, value = assignment.groups()
        if operator == "@":
            return Assign(line.text, line.where, name, _block(line, value, following))
        if name[0] in "+-":
            name, value = f"MY.{name[1:]}", value if name[0] == "+" else ""
        return Assign(line.text, line.where, name, value, operator and _separator(operator[1:]))
    if directive := _DIRECTIVE.fullmatch(line.text):
        keyword = directive[1].lower()
        if keyword == "warning":
            return Skipped(line.text, line.where, f"warning: {directive[2]}", is_warning=True)
        reason = (
            directive[2] if keyword == "error" else f"`{keyword}` cannot be used in a transform"
        )
        return Invalid(line.text, line.where, reason)
    return _command(line)


def _separator(sign: str) -> str:
    return f" {sign} " if len(sign) == 2 else sign or " "


def _block(line: Statement, tag: str, following: Iterator[Statement]) -> str:
    block: list[str] = []
    for member in following:
        if member.text == f"@{tag}":
            return "\n".join(block)
        block.append(member.text)
    raise TransformError.at(line, f"there is no `@{tag}` to end it")


def _word(text: str) -> tuple[str, str]:
    match = _WORD.fullmatch(text)
    return (match[1] or match[2] or match[3] or "", match[4]) if match else ("", "")


def _command(line: Statement) -> Statement:
    word, rest = _word(line.text)
    keyword = word.upper()
    if keyword not in _COMMANDS + _HEADERS:
        likely = difflib.get_close_matches(keyword[:20], _COMMANDS + _HEADERS, 1, 0.7)
        hint = f"; did you mean {likely[0]}?" if likely else ""
        return Invalid(line.text, line.where, f"{word[:40]} is not a keyword{hint}")
    if keyword in _HEADERS or not rest:
        return Invalid(line.text, line.where, f"{keyword} needs an argument")

    regex = stock_differs = None
    if rest[0] == "/" and keyword in ("COPY", "RENAME", "DELETE"):
        regex = _REGEX.fullmatch(rest)
        if not regex:
            return Invalid(line.text, line.where, "write a pattern as /regex/, flags among g m i U")
        name, argument = regex[1], regex[3] or ""
    else:
        name, argument = _word(rest)
        if name.endswith((",", "=")):
            if keyword != "EVALMACRO":
                stock_differs = f"garbles a name that ends in `{name[-1]}`"
            name = name[:-1]

    if keyword != "DELETE":
        if argument[:3] in ('"="', '","'):
            stock_differs = f"takes {argument[:3]} for a separator"
        elif separator := _LEADING_SEPARATOR.match(argument):
            argument = argument[separator.end() :]
        if not argument:
            return Invalid(line.text, line.where, f"{keyword} needs a name, a space and a value")
    try:
        pattern = NamePattern(name, regex[2]) if regex else None
    except PatternError as error:
        return Skipped(line.text, line.where, str(error))
    return Command(line.text, line.where, keyword, name, argument, pattern, stock_differs)
