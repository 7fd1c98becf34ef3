"""The `/regex/` that COPY, RENAME and DELETE take in place of an attribute name."""

import re
from collections.abc import Iterable

from evrouter.classad import host_pcre2
from evrouter.classad.ad import decode, encode
from evrouter.classad.cache import BoundedCache
from evrouter.classad.host_pcre2 import PatternError

_GROUP_REFERENCE = re.compile(r"\\([0-9])")
# HTCondor's bit for the flag g is the one that PCRE2 reads as "anchored".
_OPTIONS = {"g": host_pcre2.ANCHORED, "m": host_pcre2.MULTILINE, "U": host_pcre2.UNGREEDY}


class NamePattern:
    """A case-insensitive PCRE2 pattern. Jobs share their attribute names, so answers are kept."""

    def __init__(self, pattern: str, flags: str) -> None:
        self._arguments = (pattern, flags)
        options = sum(bit for flag, bit in _OPTIONS.items() if flag in flags)
        self._pattern = host_pcre2.Pattern(encode(pattern), host_pcre2.CASELESS | options)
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
            return tuple(map(decode, self._pattern.groups(encode(name))))
        except PatternError as error:
            raise PatternError(f"the regular expression gave up on {name}: {error}") from None


def substitute(template: str, groups: tuple[str, ...]) -> str:
    """Fill in `\\0` to `\\9`. A reference past the last group stays, which voids the name."""
    return _GROUP_REFERENCE.sub(
        lambda match: groups[int(match[1])] if int(match[1]) < len(groups) else match[0], template
    )
