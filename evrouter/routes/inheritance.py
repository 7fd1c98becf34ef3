"""What a copy has from its original unchanged, so that a later edit of that can be passed on.

The copy holds a short mark of each value that its original had. An attribute whose mark is not
among them has been edited since, whether or not the router was running at the time.
"""

import base64
import re
import zlib
from functools import lru_cache

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, encode
from evrouter.classad.cache import BoundedCache
from evrouter.classad.parsing import canonical
from evrouter.classad.syntax import ATTRIBUTE_NAME
from evrouter.routes.rewrite import FRESH, NOT_COPIED

_NOT_THE_USERS = attr.MIRRORED | {
    name.lower() for name in (*NOT_COPIED, *FRESH, *attr.SCHEDD_OWNED, *attr.ABOUT_OTHER_JOBS)
}
# What the schedd, the shadow and routers write into a job as it goes through its states.
_BOOKKEEPING = re.compile(
    r"""
    (?:last)?(?:hold|release|remove|vacate)reason(?:code|subcode)? | holdcopiedfromtargetjob
    | last(?:jobleaserenewal(?:failed)? | (?:match|vacate)time | (?:match|route)name[0-9]*
        | publicclaimids? | rejmatch(?:negotiator|reason|time) | remote(?:host|pool|statusupdate))
    | num(?:holds|vacates)(?:byreason)?(?:preexecution)? | num(?:input|output)transferstarts
    | numjob(?:completions|startsdelayed)
    | (?:last)?jobstatus(?:onrelease)? | enteredcurrentstatus | leavejobinqueue
    | submit_(?:cmd|in|out|err|iwd|userlog|x509userproxy|transfer(?:input|output(?:remaps)?))
    | (?:current|origmax)hosts | stageout(?:start|finish) | scheddbday | toe | hookkeyword | .*_raw
    """,
    re.VERBOSE,
)


def is_editable(key: str) -> bool:
    """Whether a user's edit of this attribute, in lower case, could be meant for the copy."""
    return key not in _NOT_THE_USERS and attr.user_may_set(key) and not _BOOKKEEPING.fullmatch(key)


class _Marks(BoundedCache[tuple[str, str], str]):
    def __missing__(self, entry: tuple[str, str]) -> str:
        key, text = entry[0].lower(), ""
        if is_editable(key):
            # The schedd prints a value anew when it compacts its log.
            digest = zlib.crc32(encode(f"{key} {canonical(entry[1]) if entry[1] else ''}"))
            text = base64.b64encode(digest.to_bytes(4)).decode()[:5]
        return self.remember(entry, text, len(entry[1]))


_marks = _Marks(1 << 20)


def mark(name: str, value: str | None) -> str:
    """None stands for an attribute that the original had, and its copy did not get."""
    return _marks[name, value or ""]


def marks_of(original: Ad, copy: Ad) -> str:
    dropped = [_marks[key, ""] for key in sorted(original.entries.keys() - copy.entries.keys())]
    return "".join([*map(_marks.__getitem__, original.entries.values()), *dropped])


def edited(original: Ad, marks: str) -> list[tuple[str, str]]:
    return [entry for entry in original.entries.values() if _marks[entry] not in marks]


@lru_cache(maxsize=32)
def fixed_by_route(touched: frozenset[str]) -> str:
    if attr.EVERYTHING in touched:
        return attr.EVERYTHING
    return " ".join(sorted(n for n in touched if ATTRIBUTE_NAME.fullmatch(n) and is_editable(n)))
