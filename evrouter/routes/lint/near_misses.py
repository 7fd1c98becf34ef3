"""Names that are one slip away from one of HTCondor's, or from another in the configuration.

Jobs may have any attribute, so these findings are never errors.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from evrouter.config.findings import Finding
from evrouter.config.table import ConfigTable
from evrouter.routes.lint.known_names import ATTRIBUTES
from evrouter.routes.lint.uses import Use

# Short names are too often one letter apart on purpose.
_SHORTEST, _SHORTEST_WITH_A_WRONG_LETTER = 5, 10


def check_names(config: ConfigTable, uses: Sequence[Use]) -> Iterator[Finding]:
    submitted = (name.lstrip("+") for name in config.get_list("SUBMIT_ATTRS"))
    of_the_site = {name.lower(): name for name in submitted}
    spelling: dict[str, str] = {}
    read: dict[str, set[Use]] = defaultdict(set)
    written: dict[str, set[Use]] = defaultdict(set)
    for use in uses:
        for names, index in ((use.reads, read), ([use.sets] if use.sets else [], written)):
            for name in names:
                spelling.setdefault(name.lower(), name)
                index[name.lower()].add(use)

    def weight(key: str) -> tuple[int, bool, int]:
        """Of two names, the one in more lines is meant, or else the one that is set."""
        return len(read[key] | written[key]), bool(written[key]), len(key)

    own = [key for key in spelling if key not in ATTRIBUTES and key not in of_the_site]
    for key in own:
        places = read[key] | written[key]
        if written[key] and read[key] - written[key]:
            continue  # one line hands it to another
        name = spelling[key]
        others = (spelling[other] for other in own if weight(other) > weight(key))
        if meant := _htcondors(name):
            message = f"HTCondor has no attribute {name}; did you mean {meant}?"
        elif meant := nearest(name, [*of_the_site.values(), *others]):
            message = f"the configuration also has {meant}; is {name} a slip for it?"
        else:
            continue
        yield from (use.finding(message) for use in uses if use in places)


@functools.lru_cache(maxsize=4096)
def _htcondors(name: str) -> str | None:
    return nearest(name, ATTRIBUTES.values())


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    return next((other for other in candidates if _is_a_slip(name, other)), None)


def _is_a_slip(name: str, other: str) -> bool:
    """Underscores aside, one letter is missing, extra, wrong, or swapped with the next."""
    if abs(len(name) - len(other)) > 4 or name.lower() == other.lower():
        return False
    short, long = sorted((text.replace("_", "") for text in (name, other)), key=len)
    is_numbered = long[-1:].isupper() and long[-2:-1].islower()  # as in SiteA
    short, long = short.lower(), long.lower()
    if short == long:
        return True
    if len(long) - len(short) > 1 or len(short) < _SHORTEST:
        return False
    same = next((n for n, letter in enumerate(short) if letter != long[n]), len(short))
    short, long = short[same:], long[same:]
    if long[0].isdigit() or short[:1].isdigit() or (len(long) == 1 and is_numbered):
        return False
    if len(short) < len(long):
        return short == long[1:]
    if short[:2] == long[1::-1] and short[2:] == long[2:]:
        return True
    # Names that end in Cpus, Gpus and the like are different things, as are ...US and ...UK.
    is_meant = short[1:3] == "pu" or len(short) == 1
    return short[1:] == long[1:] and len(name) >= _SHORTEST_WITH_A_WRONG_LETTER and not is_meant
