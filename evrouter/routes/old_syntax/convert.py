"""Write configuration that replaces every route and transform in the bracketed syntax."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from evrouter.classad.ad import Ad, encode, one_line
from evrouter.classad.parsing import excerpt
from evrouter.config.table import SUBSYSTEM, ConfigTable
from evrouter.errors import ConfigError
from evrouter.routes.language.parser import is_old_syntax
from evrouter.routes.old_syntax.bracketed import constant, read_ad, skip_comments, statements
from evrouter.routes.table import OLD_ROUTE_LISTS, POST_ROUTE_NAMES, PRE_ROUTE_NAMES, ROUTE_NAMES

_DEFAULTS = "JOB_ROUTER_DEFAULTS"
_ONE_DEFINITION = re.compile(r"(?:SCHEDD\.)?JOB_(?:ROUTER_ROUTE|(?:ROUTER_)?TRANSFORM)_.+", re.I)
_END_OF_ENTRY = re.compile(r"^[ \t]*TRANSFORM[ \t].*$|\Z", re.IGNORECASE | re.MULTILINE)
_NAME_LINE = re.compile(r"^[ \t]*NAME[ \t]+([^=:\s].*)$", re.IGNORECASE | re.MULTILINE)
# In the order that HTCondor reads them, with its name for an entry that has none.
_LISTS = {
    "JOB_ROUTER_ENTRIES_CMD": "cmd",
    "JOB_ROUTER_ENTRIES_FILE": "file",
    "JOB_ROUTER_ENTRIES": "entries",
}


@dataclass(frozen=True)
class _Entry:
    name: str
    source: str
    lines: list[str]


def convert(config: ConfigTable, fetched: Mapping[str, str]) -> str:
    """Return text to put after the present configuration; none if nothing needs converting.

    `fetched` holds what `JOB_ROUTER_ENTRIES_FILE` and `_CMD` lead to, under those names.
    """
    blocks = []
    for name in sorted(config.names(), key=str.lower):
        if _ONE_DEFINITION.fullmatch(name) and is_old_syntax(config.raw(name) or ""):
            try:
                ad, _ = read_ad(config.get(name) or "")
                lines = list(statements(ad))
            except ConfigError as error:
                raise _failure(config, name, error) from None
            blocks.append(_block(config, name, [f"From {config.origin(name)}"], lines))
    if any(config.raw(name) for name in OLD_ROUTE_LISTS):
        texts = {**fetched, "JOB_ROUTER_ENTRIES": config.get("JOB_ROUTER_ENTRIES") or ""}
        blocks += _replace_lists(config, list(_entries(config, texts)))
    return "\n".join(blocks)


def _failure(config: ConfigTable, name: str, reason: object) -> ConfigError:
    return ConfigError(f"cannot convert {name} ({config.origin(name)}): {reason}")


def _defaults(config: ConfigTable) -> Ad:
    merged, text = Ad(), config.get(_DEFAULTS) or ""
    merge = (config.get("MERGE_JOB_ROUTER_DEFAULT_ADS") or "").lower() in ("true", "t", "1")
    try:
        while skip_comments(text):
            ad, text = read_ad(text)
            merged.entries.update(ad.entries)
            if not merge:
                break
    except ConfigError as error:
        raise _failure(config, _DEFAULTS, error) from None
    return merged


def _entries(config: ConfigTable, texts: Mapping[str, str]) -> Iterator[_Entry]:
    defaults = _defaults(config)
    entries: dict[str, _Entry] = {}
    for setting, label in _LISTS.items():
        text, count = texts.get(setting, ""), 0
        try:
            while text := skip_comments(text):
                name, overrides, lines, text = _next_entry(text, defaults)
                name, count = name or f"{label}:{count}", count + 1
                if overrides or name.lower() not in entries:
                    entries.pop(name.lower(), None)
                    entries[name.lower()] = _Entry(name, setting, lines)
        except ConfigError as error:
            raise _failure(config, setting, error) from None
    return iter(entries.values())


def _next_entry(text: str, defaults: Ad) -> tuple[str | None, bool, list[str], str]:
    """Its name, whether it replaces a namesake, its statements, and the text after it."""
    if text.startswith("["):
        own, text = read_ad(text)
        ad = Ad(defaults.entries | own.entries)
        name = constant(ad, "Name")
        overrides = constant(ad, "OverrideRoutingEntry") not in (False, 0)
        return name if isinstance(name, str) else None, overrides, list(statements(ad)), text
    # A list may also hold routes in today's syntax, each ended by TRANSFORM.
    body, rest = [*_END_OF_ENTRY.split(text, maxsplit=1), ""][:2]
    named = _NAME_LINE.search(body)
    if not named:
        raise ConfigError(f"expected `[` or a route with a NAME at: {excerpt(text)}")
    lines = [line.strip() for line in _NAME_LINE.sub("", body).split("\n") if line.strip()]
    return named[1].strip(), True, lines, rest


def _replace_lists(config: ConfigTable, entries: list[_Entry]) -> Iterator[str]:
    listed = config.get_list(ROUTE_NAMES)
    defined = {name.lower() for name in listed if config.raw(f"JOB_ROUTER_ROUTE_{name}")}
    entries = [entry for entry in entries if entry.name.lower() not in defined]
    taken = {"names", *defined, *(entry.name.lower() for entry in entries)}
    new_names = {}
    for entry in entries:
        name = new_names[entry.name.lower()] = _usable_name(entry.name, taken)
        notes = [f"From {entry.source} ({config.origin(entry.source)})"]
        if name != entry.name:
            notes.append(f'It was called "{entry.name}". RouteName in its jobs changes with it.')
        if listed and entry.name.lower() not in map(str.lower, listed):
            notes.append(f"It is not in {ROUTE_NAMES}, so it was and is unused.")
        yield _block(config, f"JOB_ROUTER_ROUTE_{name}", notes, entry.lines)

    ending = []
    if config.get(PRE_ROUTE_NAMES) or config.get(POST_ROUTE_NAMES):
        ending.append("# Pre- and post-route transforms passed over these routes. Now they apply.")
    if not listed:
        ending.append("# The order in which 23.9 tried them, which is not the order written.")
    order = listed or _hash_order(entry.name for entry in entries)
    names = " ".join(new_names.get(name.lower(), name) for name in order)
    ending.append(f"{_as_set(config, ROUTE_NAMES)} = {names}")
    ending += [f"{_as_set(config, n)} =" for n in (*OLD_ROUTE_LISTS, _DEFAULTS) if config.raw(n)]
    yield "\n".join(ending) + "\n"


def _usable_name(name: str, taken: set[str]) -> str:
    """A name that can end a setting's name and stand in a list."""
    usable = re.sub(r"[^A-Za-z0-9_.]+", "_", name).strip("_") or "Route"
    if re.fullmatch(r"[A-Za-z0-9_.]+", name) and name.lower() != "names":
        return name
    while usable.lower() in taken:
        usable += "_"
    taken.add(usable.lower())
    return usable


def _hash_order(names: Iterable[str]) -> list[str]:
    """With no list of names, 23.9 walks a chained hash table that grows when it is 80 % full."""

    def add(buckets: list[list[str]], name: str) -> None:
        code = 0
        for byte in encode(name):
            code = (code * 33 + byte) % 2**64
        buckets[code % len(buckets)].insert(0, name)

    buckets: list[list[str]] = [[] for _ in range(7)]
    for count, name in enumerate(names, 1):
        add(buckets, name)
        if count / len(buckets) >= 0.8:
            old, buckets = buckets, [[] for _ in range(2 * len(buckets) + 1)]
            for bucket in old:
                for moved in bucket:
                    add(buckets, moved)
    return [name for bucket in buckets for name in bucket]


def _as_set(config: ConfigTable, name: str) -> str:
    """The name with the prefix that a new value needs in order to win."""
    prefixed = (f"{prefix}.{name}" for prefix in (config.local_name, SUBSYSTEM) if prefix)
    return next((full for full in prefixed if config.raw(full) is not None), name)


def _block(config: ConfigTable, name: str, notes: list[str], lines: list[str]) -> str:
    for line in lines:
        if "\n" in line or line.endswith("\\"):
            reason = f"a line cannot hold a line break or end in a backslash: {one_line(line)}"
            raise _failure(config, name, reason)
    comments = [f"# {one_line(note)}" for note in notes]
    body = [f"  {line}" for line in lines]
    return "\n".join([*comments, f"{_as_set(config, name)} @=route", *body, "@route", ""])
