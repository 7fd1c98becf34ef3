"""Job ads as people save them from `condor_q` and `condor_history`, or find them in history files.

That is the long form with its banners, JSON as a list or an object a line, or the bracketed form.
"""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

from evrouter.classad import library
from evrouter.classad.ad import UNDEFINED, Ad, quote
from evrouter.classad.parsing import (
    ExpressionError,
    canonical,
    excerpt,
    native_string,
    parse_long_form,
)

# `-- Schedd: ...` above the ads of `condor_q`, and `*** Offset = ...` below each in a history file.
_BANNER = re.compile(r"^(?:--|\*\*\*).*", re.MULTILINE)
_BETWEEN_ADS = re.compile(r"\n(?:--.*|\*\*\*.*|[ \t\r]*)(?=\n)")
_PIECE, _LARGEST_AD = 1 << 20, 32 << 20
_JSON_START = re.compile(r'\s*(?:\[\s*(?:\{|\]\s*\Z)|\{\s*")')
_BETWEEN_JSON = re.compile(r"[\s,\[\]]*")
_JSON_EXPRESSION = re.compile(r"/Expr\((.*)\)/", re.DOTALL)
_JSON_WORDS = {True: "true", False: "false", None: UNDEFINED}


class _Number(str):
    """As it was written."""


def read_ads(file: BinaryIO) -> Iterator[Ad]:
    """Raises ExpressionError, which names the file."""
    reader = codecs.getreader("utf-8-sig")(file, "surrogateescape")
    first = reader.read(_PIECE)
    try:
        if not (start := _BANNER.sub("", first).lstrip()).startswith(("[", "{")):
            if "\r" in first and "\n" not in first.rstrip():
                raise ExpressionError(
                    "its lines end in a carriage return alone; use Unix line ends"
                )
            yield from _from_long_form(chain([first], iter(partial(reader.read, _PIECE), "")))
            return
        text = _BANNER.sub("", first + reader.read())
        yield from _from_json(text) if _JSON_START.match(start) else _from_brackets(text)
    except (ExpressionError, ValueError, RecursionError) as error:
        raise ExpressionError(f"{_name_of(file)}: {error}") from None


def read_one_ad(file: BinaryIO) -> Ad:
    ads = list(read_ads(file))
    if not ads:
        raise ExpressionError(f"{_name_of(file)} holds no job")
    if len(ads) > 1:
        raise ExpressionError(f"{_name_of(file)} holds several jobs; give it one")
    return ads[0]


def _name_of(file: BinaryIO) -> str:
    return str(getattr(file, "name", "standard input"))


def _from_long_form(pieces: Iterable[str]) -> Iterator[Ad]:
    """Piece by piece, as a history can be larger than memory."""
    ad, line, unfinished = Ad(), 0, "\n"
    for piece in chain(pieces, ["\n\n"]):
        *blocks, unfinished = _BETWEEN_ADS.split(unfinished + piece)
        if len(unfinished) > _LARGEST_AD:
            raise ExpressionError(f"an ad has over {_LARGEST_AD >> 20} MB; part ads by blank lines")
        for block in blocks:
            part = parse_long_form(block, line)
            line += block.count("\n") + 1
            # A blank line that someone has typed inside one job does not end it.
            if ad.entries.keys().isdisjoint(part.entries):
                ad.entries.update(part.entries)
            else:
                yield ad
                ad = part
    if ad:
        yield ad


def _from_brackets(text: str) -> Iterator[Ad]:
    ads = library.ads_in_long_form(text)
    if not ads:
        raise ExpressionError("it starts like an ad in brackets, but is not valid")
    return map(parse_long_form, ads)


def _from_json(text: str) -> Iterator[Ad]:
    decoder, position = json.JSONDecoder(parse_float=_Number, parse_int=_Number, strict=False), 0
    while (gap := _BETWEEN_JSON.match(text, position)) and gap.end() < len(text):
        job, position = decoder.raw_decode(text, gap.end())
        if not isinstance(job, dict):
            raise ExpressionError(f"{excerpt(str(job))} is not a job")
        yield Ad({name.lower(): (name, _long_form(name, value)) for name, value in job.items()})


def _long_form(name: str, value: Any) -> str:
    if type(value) is _Number:
        return str(value)
    if type(value) is str and not value.startswith("/Expr("):
        return quote(value)
    text = canonical(_native(value), long_form=False)
    if text is None:
        raise ExpressionError(f"the value of {excerpt(name)} is not a valid expression")
    return text


def _native(value: Any) -> str:
    match value:
        case _Number():
            return value
        case str():
            expression = _JSON_EXPRESSION.fullmatch(value)
            return expression[1] if expression else native_string(value)
        case list():
            return "{" + ",".join(map(_native, value)) + "}"
        case dict():
            return "[" + "".join(f"'{key}'={_native(each)};" for key, each in value.items()) + "]"
    return _JSON_WORDS[value]
