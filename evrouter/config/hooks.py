"""The hook sets that a site configures, one for each keyword."""

import functools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.config.values import SettingReader


class HookType(StrEnum):
    """The values are the `hook` label of metrics."""

    TRANSLATE = "translate"
    UPDATE = "update"
    FINALIZE = "finalize"
    CLEANUP = "cleanup"


# The first that is set wins.
SETTING_NAMES = {
    HookType.TRANSLATE: ("TRANSLATE_JOB",),
    HookType.UPDATE: ("UPDATE_JOB_INFO",),
    HookType.FINALIZE: ("JOB_FINALIZE", "JOB_EXIT"),
    HookType.CLEANUP: ("JOB_CLEANUP",),
}
_ONLY_OF_STARTERS = ("PREPARE_JOB", "PREPARE_JOB_BEFORE_TRANSFER", "FETCH_WORK")
_ALWAYS_PASSED = ("PATH", "CONDOR_CONFIG", "LANG", "TZ")
_HOOK_KEYWORD = Expression("HookKeyword")
_TYPES = "|".join(name for names in SETTING_NAMES.values() for name in names)
_NAMES_A_KEYWORD = re.compile(rf"(\w+)_(?:HOOK_(?:{_TYPES})|ATTRS_TO_COPY)", re.IGNORECASE)


@dataclass(frozen=True)
class Hook:
    keyword: str
    type: HookType
    setting: str
    path: str
    timeout: float
    attempts: int
    concurrency: int
    environment: tuple[str, ...]  # names, with wildcards, of the daemon's variables that it gets
    persistent: bool


@dataclass(frozen=True)
class HookSet:
    keyword: str
    hooks: Mapping[HookType, Hook]
    attrs_to_copy: tuple[str, ...] = ()
    of_starters: tuple[Hook, ...] = ()  # which the router does not run


NO_HOOKS = HookSet("", {})


@dataclass(frozen=True)
class HookSets:
    by_keyword: Mapping[str, HookSet]  # by lower-case keyword
    default_keyword: str | None = None

    def of_job(self, ad: Ad, evaluator: Evaluator) -> HookSet:
        keyword = self.keyword_of(ad, evaluator) if self.by_keyword else ""
        return self.by_keyword.get(keyword.lower(), NO_HOOKS)

    def keyword_of(self, ad: Ad, evaluator: Evaluator) -> str:
        keyword = evaluator.scalar(_HOOK_KEYWORD, ad)
        return keyword if isinstance(keyword, str) else self.default_keyword or ""

    def get(self, keyword: str, kind: HookType) -> Hook | None:
        return self.by_keyword.get(keyword.lower(), NO_HOOKS).hooks.get(kind)

    @functools.cached_property
    def copied_attributes(self) -> set[str]:
        """Of every keyword, in lower case."""
        return {name.lower() for each in self.by_keyword.values() for name in each.attrs_to_copy}

    def all_hooks(self) -> list[Hook]:
        return [hook for each in self.by_keyword.values() for hook in each.hooks.values()]


def read_hook_sets(values: SettingReader) -> HookSets:
    matches = filter(None, map(_NAMES_A_KEYWORD.fullmatch, sorted(values.config.names())))
    keywords = {match[1].lower(): match[1] for match in matches if values.text(match[0])}
    return HookSets(
        {key: _read_set(values, keyword) for key, keyword in keywords.items()},
        values.text("JOB_ROUTER_HOOK_KEYWORD"),
    )


def _read_set(values: SettingReader, keyword: str) -> HookSet:
    timeout = values.number("EVROUTER_HOOK_TIMEOUT", 1800, minimum=0.1)
    attempts = values.integer("EVROUTER_HOOK_ATTEMPTS", 3, minimum=1)
    concurrency = values.integer("EVROUTER_HOOK_CONCURRENCY", 64, minimum=1)
    concurrency = values.integer(f"{keyword}_HOOK_CONCURRENCY", concurrency, minimum=1)
    environment = (
        *_ALWAYS_PASSED,
        *values.names("EVROUTER_HOOK_ENVIRONMENT"),
        *values.names(f"{keyword}_HOOK_ENVIRONMENT"),
    )
    hooks = {}
    for hook_type, names in SETTING_NAMES.items():
        for name in reversed(names):
            setting = f"{keyword}_HOOK_{name}"
            if path := values.text(setting):
                hooks[hook_type] = Hook(
                    keyword,
                    hook_type,
                    setting,
                    path,
                    values.number(f"{setting}_TIMEOUT", 0) or timeout,  # a starter takes 0
                    values.integer(f"{setting}_ATTEMPTS", attempts, minimum=1),
                    concurrency,
                    environment,
                    values.flag(f"{setting}_PERSISTENT", False),
                )
    copied = values.names(f"{keyword}_ATTRS_TO_COPY")
    if _is_of_starters(values, keyword) and all(map(_is_for_other_hosts, hooks.values())):
        return HookSet(keyword, {}, copied, tuple(hooks.values()))
    return HookSet(keyword, hooks, copied)


def _is_of_starters(values: SettingReader, keyword: str) -> bool:
    """A missing file alone is no sign of that: a file system may be mounted late."""
    users = (name for name in values.config.names() if name.upper().endswith("_HOOK_KEYWORD"))
    naming = {
        name.upper() for name in users if (values.text(name) or "").lower() == keyword.lower()
    }
    has_their_hooks = any(values.text(f"{keyword}_HOOK_{name}") for name in _ONLY_OF_STARTERS)
    return "JOB_ROUTER_HOOK_KEYWORD" not in naming and (bool(naming) or has_their_hooks)


def _is_for_other_hosts(hook: Hook) -> bool:
    """A starter's hooks have these names too, and a pool may share one configuration."""
    return hook.setting.endswith(("UPDATE_JOB_INFO", "JOB_EXIT")) and not os.path.lexists(hook.path)
