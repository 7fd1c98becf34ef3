"""Keep `$(NAME)` in converted routes, so that a setting such as CONDORCE_MAX_JOBS still works.

Text that holds a macro is no ClassAd. So the routes are converted twice, with the macros' values
and with stand-ins, and a line keeps its macros if it expands to the line with the values.
"""

import re
from collections.abc import Callable, Iterable

from evrouter.config.table import ConfigTable
from evrouter.errors import ConfigError

_MACRO = re.compile(r"(?<!\$)\$\(([\w.]+)[:)]")
_ONE_VALUE = re.compile(r"[^][;\\\n$]+")
_STAND_IN = re.compile(r"kept_macro_[0-9]+_")
# Macros are expanded only after this.
_START = re.compile(r"(?:(?:EVAL)?SET \w+|COPY \w+|\w+ =) ")


class KeptMacros:
    def __init__(self, config: ConfigTable, settings: Iterable[str]) -> None:
        self._config = config
        self._names: dict[str, str] = {}
        pending = list(settings)
        seen = {name.lower() for name in pending}
        while pending:
            for name in _MACRO.findall(config.raw(pending.pop()) or ""):
                if name.lower() in seen:
                    continue
                seen.add(name.lower())
                if _ONE_VALUE.fullmatch(config.get(name) or ""):
                    self._names[f"kept_macro_{len(self._names)}_"] = name
                else:
                    pending.append(name)

    def restored(self, convert: Callable[[ConfigTable], list[list[str]]]) -> list[list[str]]:
        """`convert` gives the lines of each route."""
        routes = convert(self._config)

        def marked(stand_ins: dict[str, str]) -> list[list[str]] | None:
            try:
                found = convert(self._config.with_values(stand_ins))
            except ConfigError:
                return None  # a macro holds only a piece of an expression
            return found if len(found) == len(routes) else None

        usable = {name: mark for mark, name in self._names.items() if marked({name: mark})}
        return list(map(self._route, routes, marked(usable) or routes))

    def _route(self, lines: list[str], marked: list[str]) -> list[str]:
        # In a route, its variables hide the settings of the same names.
        variables = {line.partition(" =")[0].lower() for line in lines}
        with_macros = {
            _squeezed(self._fill(line, self._config.get)): self._fill(line, "$({})".format)
            for line in marked
            if (start := _START.match(line))
            and not _STAND_IN.search(start[0])
            and (used := _STAND_IN.findall(line))
            and variables.isdisjoint(self._names[each].lower() for each in used)
        }
        return [with_macros.get(_squeezed(line), line) for line in lines]

    def _fill(self, line: str, text_for: Callable[[str], str | None]) -> str:
        return _STAND_IN.sub(lambda found: text_for(self._names[found[0]]) or "", line)


def _squeezed(line: str) -> str:
    """HTCondor prints an expression with its own spaces, and `True` as `true`."""
    return "".join(line.lower().split())
