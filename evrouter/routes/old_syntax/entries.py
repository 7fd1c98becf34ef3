"""Read the routes of JOB_ROUTER_ENTRIES and its relatives, as HTCondor 23.9 does."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from evrouter.classad.ad import Ad, encode
from evrouter.classad.parsing import excerpt
from evrouter.config.table import ConfigTable
from evrouter.config.values import SettingReader
from evrouter.errors import ConfigError
from evrouter.routes.old_syntax.bracketed import constant, read_ad, skip_comments, statements
from evrouter.routes.old_syntax.definition import cannot_convert
from evrouter.routes.old_syntax.shared_transforms import for_transforms, replace_the_defaults

DEFAULTS = "JOB_ROUTER_DEFAULTS"
_END_OF_ENTRY = re.compile(r"^[ \t]*TRANSFORM[ \t].*$|\Z", re.IGNORECASE | re.MULTILINE)
_NAME_LINE = re.compile(r"^[ \t]*NAME[ \t]+([^=:\s].*)$", re.IGNORECASE | re.MULTILINE)
# In the order that HTCondor reads them, with its name for an entry that has none.
_LISTS = {
    "JOB_ROUTER_ENTRIES_CMD": "cmd",
    "JOB_ROUTER_ENTRIES_FILE": "file",
    "JOB_ROUTER_ENTRIES": "entries",
}


class Entry(NamedTuple):
    name: str
    source: str
    lines: list[str]
    is_bracketed: bool


def read_entries(config: ConfigTable, fetched: Mapping[str, str]) -> list[Entry]:
    texts = {**fetched, "JOB_ROUTER_ENTRIES": config.get("JOB_ROUTER_ENTRIES") or ""}
    defaults = _defaults(config)
    entries: dict[str, Entry] = {}
    for setting, label in _LISTS.items():
        text, count = texts.get(setting, ""), 0
        try:
            while text := skip_comments(text):
                is_bracketed = text.startswith("[")
                name, overrides, lines, text = _next_entry(config, text, defaults)
                name, count = name or f"{label}:{count}", count + 1
                if overrides or name.lower() not in entries:
                    entries.pop(name.lower(), None)
                    entries[name.lower()] = Entry(name, setting, lines, is_bracketed)
        except ConfigError as error:
            raise cannot_convert(config, setting, error) from None
    return list(entries.values())


def _defaults(config: ConfigTable) -> Ad:
    merged, text = Ad(), config.get(DEFAULTS) or ""
    # A CE merged them for as long as it had defaults of its own.
    merge = SettingReader(config).flag("MERGE_JOB_ROUTER_DEFAULT_ADS", replace_the_defaults(config))
    try:
        while skip_comments(text):
            ad, text = read_ad(text)
            merged.entries.update(ad.entries)
            if not merge:
                break
    except ConfigError as error:
        raise cannot_convert(config, DEFAULTS, error) from None
    return merged


def _next_entry(
    config: ConfigTable, text: str, defaults: Ad
) -> tuple[str | None, bool, list[str], str]:
    """Its name, whether it replaces a namesake, its statements, and the text after it."""
    if text.startswith("["):
        own, text = read_ad(text)
        ad = Ad(defaults.entries | own.entries)
        name = constant(ad, "Name")
        overrides = constant(ad, "OverrideRoutingEntry") not in (False, 0)
        lines = list(for_transforms(config, ad) if replace_the_defaults(config) else statements(ad))
        return name if isinstance(name, str) else None, overrides, lines, text
    # A list may also hold routes in today's syntax, each ended by TRANSFORM.
    body, rest = [*_END_OF_ENTRY.split(text, maxsplit=1), ""][:2]
    named = _NAME_LINE.search(body)
    if not named:
        raise ConfigError(f"expected `[` or a route with a NAME at: {excerpt(text)}")
    lines = [line.strip() for line in _NAME_LINE.sub("", body).split("\n") if line.strip()]
    return named[1].strip(), True, lines, rest


def hash_order(names: Iterable[str]) -> list[str]:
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
