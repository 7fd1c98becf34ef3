"""A ClassAd whose values stay text, so that what routing does not touch is copied exactly."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple, Self

UNDEFINED = "undefined"


def decode(data: bytes) -> str:
    """Jobs and files can hold any bytes, and `encode` gives them back intact."""
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def printable(text: str | None) -> str | None:
    """Fit for JSON: bytes that are not UTF-8 are written as `\\xNN`."""
    return text and encode(text).decode(errors="backslashreplace")


def one_line(text: str, limit: int = 1000) -> str:
    """Make untrusted text safe for a log line, a terminal or a string attribute."""
    text = text[:limit]
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def quote(text: str) -> str:
    """Return `text` as a long-form string literal, where only a quote is escaped."""
    return '"' + text.replace('"', '\\"') + '"'


def unquote(value: str) -> str | None:
    """Return the text of a long-form string literal, or None for any other expression."""
    if len(value) < 2 or value[0] != '"' or value[-1] != '"':
        return None
    inner = value[1:-1]
    if '"' not in inner:
        return inner
    return inner.replace('\\"', '"') if inner.count('"') == inner.count('\\"') else None


class Ad:
    """Attribute names, case-insensitive, with values in long-form ("old") ClassAd syntax.

    That is the syntax of `condor_q -long`, of `job_queue.log` and of hooks. Bytes that are not
    UTF-8 are carried as surrogate escapes.
    """

    __slots__ = ("_size", "entries")

    def __init__(self, entries: dict[str, tuple[str, str]] | None = None, size: int = 0) -> None:
        self._size = size
        # Lower-case name -> (name as written, value).
        self.entries = {} if entries is None else entries

    @classmethod
    def of(cls, values: Mapping[str, str] | Iterable[tuple[str, str]]) -> Self:
        pairs = values.items() if isinstance(values, Mapping) else values
        return cls({name.lower(): (name, value) for name, value in pairs})

    def get(self, name: str) -> str | None:
        entry = self.entries.get(name.lower())
        return entry[1] if entry else None

    def __setitem__(self, name: str, value: str) -> None:
        """Set a value. As in HTCondor, an existing attribute keeps its spelling."""
        key, self._size = name.lower(), 0
        old = self.entries.get(key)
        self.entries[key] = (old[0] if old else name, value)

    def discard(self, *names: str) -> None:
        for name in names:
            self.entries.pop(name.lower(), None)

    def __contains__(self, name: str) -> bool:
        return name.lower() in self.entries

    def __len__(self) -> int:
        return len(self.entries)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ad) and self.entries == other.entries

    def __repr__(self) -> str:
        return f"Ad.of({dict(self.items())!r})"

    @property
    def size(self) -> int:
        """About the length of its text."""
        return self._size or sum([len(name) + len(value) for name, value in self.entries.values()])

    def items(self) -> Iterator[tuple[str, str]]:
        return iter(self.entries.values())

    def copy(self) -> "Ad":
        return Ad(self.entries.copy())

    def with_values(self, values: Mapping[str, str]) -> "Ad":
        ad = self.copy()
        for name, value in values.items():
            ad[name] = value
        return ad

    def string(self, name: str) -> str | None:
        """The attribute's text if it is a string literal."""
        entry = self.entries.get(name.lower())
        return unquote(entry[1]) if entry else None

    def integer(self, name: str) -> int | None:
        """The attribute's number if it is an integer literal."""
        if (entry := self.entries.get(name.lower())) is None:
            return None
        try:
            number = int(entry[1])
        except ValueError:
            return None
        return number if number.bit_length() < 64 else None

    def is_true(self, name: str) -> bool:
        """Whether the attribute is the literal `true` or an integer other than zero."""
        return (self.get(name) or "").lower() == "true" or bool(self.integer(name))

    def is_defined(self, name: str) -> bool:
        return (self.get(name) or UNDEFINED).lower() != UNDEFINED

    def long_form(self) -> str:
        """One `Name = value` a line."""
        return "".join([f"{name} = {value}\n" for name, value in self.entries.values()])


class Fingerprint(NamedTuple):
    """Of some of an ad's values. It holds in one process and its forks."""

    keys: tuple[str, ...] = ()
    digest: int = hash(())

    @classmethod
    def of(cls, ad: Ad, keys: Iterable[str]) -> Self:
        keys = _shared(tuple(keys))
        return cls(keys, hash(tuple(map(ad.entries.get, keys))))

    def fits(self, ad: Ad) -> bool:
        return self.digest == hash(tuple(map(ad.entries.get, self.keys)))


@lru_cache(maxsize=256)
def _shared(keys: tuple[str, ...]) -> tuple[str, ...]:
    return keys
