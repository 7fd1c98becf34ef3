"""Take apart expressions in the native syntax: their clauses and their attribute references."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evrouter.classad.syntax import KEYWORDS, SCOPES, TOKEN

_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_INFIX = frozenset(
    {*"+-*/%<>&|^.[", "==", "!=", "<=", ">=", "=?=", "=!=", "&&", "||", "is", "isnt"}
)
_SPELT = {"is": "=?=", "isnt": "=!="}
# How tightly each binary operator binds. The conditional operators are at 0.
_LEVEL = {
    operator: level
    for level, operators in enumerate(
        ("||", "&&", "|", "^", "&", "== != =?= =!=", "< <= > >=", "+ -", "* / %"), 1
    )
    for operator in operators.split()
}


class Reference(NamedTuple):
    """`scope.name`, and where it stands in the text. The scope is in lower case, or empty."""

    scope: str
    name: str
    start: int
    end: int


def references(native: str) -> Iterator[Reference]:
    """The attributes that the text names, leaving out members of other attributes."""
    tokens = list(TOKEN.finditer(native))
    for index, token in enumerate(tokens):
        word = token[1]
        if not word or token[2].startswith("(") or word.lower() in KEYWORDS | SCOPES:
            continue
        if index + 1 < len(tokens) and tokens[index + 1][0] == "=":
            continue
        if index == 0 or tokens[index - 1][0] != ".":
            yield Reference("", word, *token.span())
        elif index > 1 and (scope := tokens[index - 2])[0].lower() in SCOPES:
            yield Reference(scope[0].lower(), word, scope.start(), token.end())


def outer_operators(native: str) -> Iterator[tuple[str, int, int]]:
    """Each operator outside all brackets, and each outermost bracket, with its start and end."""
    depth = 0
    for token in TOKEN.finditer(native):
        if operator := token[4]:
            before, depth = depth, depth + _DEPTH.get(operator, 0)
            if before == 0 or depth == 0:
                yield operator, *token.span()


def split(native: str, separator: str) -> list[str]:
    parts, position = [], 0
    for operator, start, end in outer_operators(native):
        if operator == separator:
            parts.append(native[position:start].strip())
            position = end
    return [*parts, native[position:].strip()]


def without_trailing_text(native: str) -> str:
    """Cut where a token cannot continue the expression, as HTCondor's lenient parser does."""
    depth = open_questions = 0
    previous = None
    for token in TOKEN.finditer(native):
        text = token[0].lower()
        if text.startswith(("//", "/*")):
            continue
        if depth == 0:
            if (
                previous
                and _ends_operand(previous)
                and not _continues(previous, text, open_questions)
            ):
                return native[: token.start()].rstrip()
            open_questions += (text == "?") - (text == ":")
        depth += _DEPTH.get(text, 0)
        previous = token
    return native


def _ends_operand(token: re.Match[str]) -> bool:
    return token[4] in (None, ")", "]", "}") and token[0].lower() not in ("is", "isnt")


def _continues(previous: re.Match[str], text: str, open_questions: int) -> bool:
    if text == "(":
        is_member = previous.string[: previous.start()].rstrip().endswith(".")
        return bool(previous[1]) and previous[1].lower() not in KEYWORDS and not is_member
    if text == ":":
        return open_questions > 0
    return text in _INFIX or text[0] == "?" or text[0] == previous[0][0] == '"'


def clauses(native: str) -> list[str]:
    """The parts that must all be true for a valid expression to be true."""
    found, pending = [], [native.strip()]
    while pending:
        text = pending.pop()
        operators = [operator for operator, _, _ in outer_operators(text)]
        if operators == ["(", ")"] and text[0] == "(" and text[-1] == ")":
            pending.append(text[1:-1].strip())
        elif "&&" in operators and not {"||", "?"} & set(operators):
            pending += reversed(split(text, "&&"))
        else:
            found.append(text)
    return found


def outermost(native: str) -> tuple[str, list[str]]:
    """The operator or lower-case function that is applied last, and its operands.

    It is "" for text that has no such parts, and "(" for parentheses.
    """
    text = TOKEN.sub(lambda token: _SPELT.get(token[0].lower(), token[0]), native).strip()
    found, binary, end_of_last = list(outer_operators(text)), [], 0
    for index, (operator, start, end) in enumerate(found):
        follows_operand = text[end_of_last:start].strip() or (
            index and found[index - 1][0] in ")]}"
        )
        if operator[0] == "?" or operator == ":" or (operator in _LEVEL and follows_operand):
            binary.append((_LEVEL.get(operator, 0), start, end, operator))
        end_of_last = end
    if binary:
        level = min(binary)[0]
        lowest = [each for each in binary if each[0] == level]
        # Arithmetic and comparisons group to the left.
        lowest = lowest[-1:] if level > _LEVEL["&&"] else lowest
        edges = [0, *(edge for each in lowest for edge in each[1:3]), len(text)]
        return lowest[0][3], [text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)]
    if found and found[0][1] == 0 and found[0][0] in "!-+":
        return found[0][0], [text[1:]]
    if [each[0] for each in found] == ["(", ")"] and text.endswith(")"):
        name, inner = text[: found[0][1]].strip().lower(), text[found[0][2] : -1]
        return (name, split(inner, ",") if inner.strip() else []) if name else ("(", [inner])
    if [each[0] for each in found] == ["."] and text[: found[0][1]].strip().lower() == "my":
        return "(", [text[found[0][2] :]]
    return "", []
