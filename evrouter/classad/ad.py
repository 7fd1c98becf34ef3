"""A ClassAd whose values stay text, so that what routing does not touch is copied exactly."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Self

UNDEFINED = "undefined"


def decode(data: bytes) -> str:
    """Jobs and files can hold any bytes, and `encode` gives them back intact."""
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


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

    __slots__ = ("entries",)

    def __init__(self, entries: dict[str, tuple[str, str]] | None = None) -> None:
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
        key = name.lower()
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
        """The length of its values, and a little for each name."""
        return sum([len(value) for _, value in self.entries.values()]) + 16 * len(self.entries)

    @property
    def fingerprint(self) -> int:
        """Differs once the ad has changed. It holds in this process and its forks."""
        return hash(frozenset(self.entries.values()))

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
        value = self.get(name)
        return unquote(value) if value else None

    def integer(self, name: str) -> int | None:
        """The attribute's number if it is an integer literal."""
        try:
            number = int(self.get(name) or "")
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
