"""The `/regex/` that COPY, RENAME and DELETE take in place of an attribute name."""

import re
from collections.abc import Iterable

import pcre2

from evrouter.classad.ad import decode, encode
from evrouter.classad.cache import BoundedCache

_GROUP_REFERENCE = re.compile(r"\\([0-9])")


class PatternError(ValueError):
    """PCRE2 does not accept the pattern, or gave up on a match."""


class NamePattern:
    """A case-insensitive PCRE2 pattern. Jobs share their attribute names, so answers are kept."""

    def __init__(self, pattern: str, flags: str) -> None:
        self._arguments = (pattern, flags)
        source = ("(?U)" if "U" in flags else "") + pattern
        try:
            compiled = pcre2.compile(encode(source), pcre2.I, jit=False)
        except (pcre2.PatternError, pcre2.LibraryError) as error:
            raise PatternError(f"not a valid regular expression: {error}") from None
        # HTCondor's bit for the flag g is the one that PCRE2 reads as "anchored".
        self._find = compiled.match if "g" in flags else compiled.search
        self._groups: BoundedCache[str, tuple[str, ...]] = BoundedCache(2 << 20)

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return NamePattern, self._arguments

    def matches(self, entries: Iterable[tuple[str, str]]) -> list[tuple[str, tuple[str, ...]]]:
        """The names that match, in byte order, each with its groups up to the last one used."""
        known = self._groups.get
        found = []
        for name, _ in entries:
            groups = known(name)
            if groups is None:
                groups = self._groups.remember(name, self._match(name), 2 * len(name))
            if groups:
                found.append((name, groups))
        return sorted(found)

    def _match(self, name: str) -> tuple[str, ...]:
        try:
            match = self._find(encode(name))
        except pcre2.LibraryError as error:
            raise PatternError(f"the regular expression gave up on {name}: {error}") from None
        groups = [match[0], *match.groups()] if match else []
        while groups and groups[-1] is None:
            groups.pop()
        return tuple(decode(group or b"") for group in groups)


def substitute(template: str, groups: tuple[str, ...]) -> str:
    """Fill in `\\0` to `\\9`. A reference past the last group stays, which voids the name."""
    return _GROUP_REFERENCE.sub(
        lambda match: groups[int(match[1])] if int(match[1]) < len(groups) else match[0], template
    )
