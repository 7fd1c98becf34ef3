"""Write configuration that replaces every route and transform in the bracketed syntax."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from evrouter.config.table import ROUTE_NAMES, ROUTE_PREFIX, ConfigTable
from evrouter.errors import ConfigError
from evrouter.routes.language.parser import is_old_syntax
from evrouter.routes.old_syntax import shared_transforms
from evrouter.routes.old_syntax.bracketed import read_ad, statements
from evrouter.routes.old_syntax.definition import (
    Definition,
    applied,
    as_text,
    cannot_convert,
    comes_from_local_command,
)
from evrouter.routes.old_syntax.entries import DEFAULTS, Entry, hash_order, read_entries
from evrouter.routes.old_syntax.kept_macros import KeptMacros
from evrouter.routes.table import OLD_ROUTE_LISTS

_ONE_DEFINITION = re.compile(r"(?:SCHEDD\.)?JOB_(?:ROUTER_ROUTE|(?:ROUTER_)?TRANSFORM)_.+", re.I)
_OLD_SETTINGS = (*OLD_ROUTE_LISTS, DEFAULTS)


class Conversion(NamedTuple):
    text: str
    """To put after the present configuration. Empty if nothing needs converting."""
    before: ConfigTable
    """Each route as its bare statements, with the pre- and post-route transforms as they are."""
    after: ConfigTable
    unshared: frozenset[str]
    """The routes, in lower case, that pre- and post-route transforms passed over."""
    notes: list[str]
    losses: list[str]
    """What will not mean the same, whatever the job."""


def convert(config: ConfigTable, fetched: Mapping[str, str]) -> Conversion:
    """`fetched` holds what `JOB_ROUTER_ENTRIES_FILE` and `_CMD` lead to, under those names."""
    singles = [
        name
        for name in sorted(config.names(), key=str.lower)
        if _ONE_DEFINITION.fullmatch(name) and is_old_syntax(config.raw(name) or "")
    ]
    macros = KeptMacros(config, [*singles, *_OLD_SETTINGS])
    before = [Definition(name, _single(config, name)) for name in singles]
    kept = macros.restored(lambda table: [_single(table, name) for name in singles])
    after = [
        Definition(name, lines, [f"From {config.origin(name)}"])
        for name, lines in zip(singles, kept, strict=True)
    ]
    entries = _used_entries(config, fetched) if any(map(config.raw, OLD_ROUTE_LISTS)) else None
    names = _new_names(config, entries or [])
    listed = [name.lower() for name in config.get_list(ROUTE_NAMES)]
    bracketed = [
        entry
        for entry in entries or []
        if entry.is_bracketed and (not listed or entry.name.lower() in listed)
    ]
    notes = list(_notes(config, names, bool(bracketed)))
    losses = list(_uses_of_old_names(config, names))
    if entries is not None:
        opening: list[str] = []
        shared: list[Definition] = []
        if shared_transforms.replace_the_defaults(config):
            for entry in bracketed:
                losses += shared_transforms.lost_attributes(config, entry.name, entry.lines)
        elif bracketed:
            opening, shared = shared_transforms.pass_over(applied(config, before))
        kept = macros.restored(lambda table: [e.lines for e in _used_entries(table, fetched)])
        for entry, lines in zip(entries, kept, strict=True):
            setting = f"{ROUTE_PREFIX}{names[entry.name]}"
            lines = opening + lines if entry.is_bracketed else lines
            before.append(Definition(setting, entry.lines))
            after.append(Definition(setting, lines, _origin(config, entry, names[entry.name])))
        ending = list(_ending(config, names))
        before += ending
        after += shared + ending
    return Conversion(
        as_text(config, after),
        applied(config, before),
        applied(config, after),
        frozenset(names[entry.name].lower() for entry in bracketed),
        notes,
        losses,
    )


def _single(config: ConfigTable, name: str) -> list[str]:
    try:
        return list(statements(read_ad(config.get(name) or "")[0]))
    except ConfigError as error:
        raise cannot_convert(config, name, error) from None


def _used_entries(config: ConfigTable, fetched: Mapping[str, str]) -> list[Entry]:
    defined = _defined_routes(config)
    return [entry for entry in read_entries(config, fetched) if entry.name.lower() not in defined]


def _defined_routes(config: ConfigTable) -> set[str]:
    listed = config.get_list(ROUTE_NAMES)
    return {name.lower() for name in listed if config.raw(f"{ROUTE_PREFIX}{name}")}


def _new_names(config: ConfigTable, entries: list[Entry]) -> dict[str, str]:
    taken = {"names", *_defined_routes(config), *(entry.name.lower() for entry in entries)}
    return {entry.name: _usable_name(entry.name, taken) for entry in entries}


def _usable_name(name: str, taken: set[str]) -> str:
    """A name that can end a setting's name and stand in a list."""
    usable = re.sub(r"[^A-Za-z0-9_.]+", "_", name).strip("_") or "Route"
    if re.fullmatch(r"[A-Za-z0-9_.]+", name) and name.lower() != "names":
        return name
    while usable.lower() in taken:
        usable += "_"
    taken.add(usable.lower())
    return usable


def _origin(config: ConfigTable, entry: Entry, name: str) -> list[str]:
    notes = [f"From {entry.source} ({config.origin(entry.source)})"]
    if name != entry.name:
        notes.append(f'It was called "{entry.name}". RouteName in its jobs changes with it.')
    listed = config.get_list(ROUTE_NAMES)
    if listed and entry.name.lower() not in map(str.lower, listed):
        notes.append(f"It is not in {ROUTE_NAMES}, so it was and is unused.")
    return notes


def _ending(config: ConfigTable, names: Mapping[str, str]) -> Iterator[Definition]:
    listed = config.get_list(ROUTE_NAMES)
    new_names = {old.lower(): new for old, new in names.items()}
    yield Definition(
        ROUTE_NAMES,
        " ".join(new_names.get(name.lower(), name) for name in listed or hash_order(names)),
        ["The routes in use." if listed else "The order in which 23.9 tried them."],
    )
    for name in (*_OLD_SETTINGS, "JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES"):
        if config.raw(name) and not config.is_default(name):
            yield Definition(name, "")


def _notes(config: ConfigTable, names: Mapping[str, str], any_bracketed: bool) -> Iterator[str]:
    for old, new in names.items():
        if old != new:
            yield f'route "{old}" is now called {new}, also in the RouteName of its jobs'
    for name in ("JOB_ROUTER_ENTRIES_FILE", "JOB_ROUTER_ENTRIES_CMD"):
        if config.raw(name):
            yield f"the routes from {name} are written as they are now, and not read again"
    if any_bracketed and comes_from_local_command(config, shared_transforms.CE_DEFAULTS):
        yield (
            "HTCondor-CE's generated defaults, with OSG's environment and accounting groups, "
            "are written into each route as they are now"
        )
    if any_bracketed and shared_transforms.replace_the_defaults(config):
        yield (
            "this HTCondor-CE has dropped its JOB_ROUTER_DEFAULTS, so its transforms take their "
            "place; only the attributes that the routes themselves change were compared"
        )


def _uses_of_old_names(config: ConfigTable, names: Mapping[str, str]) -> Iterator[str]:
    renamed = {old: new for old, new in names.items() if old != new}
    for setting in config.names() if renamed else ():
        text = (config.raw(setting) or "").lower()
        for old, new in renamed.items():
            if re.search(
                rf'routename\s*(?:[=!]\S{{1,2}}|is|isnt)\s*"{re.escape(old.lower())}"', text
            ):
                where = f"{setting} ({config.origin(setting)})"
                yield f'{where} tests RouteName for "{old}", which becomes "{new}"'
