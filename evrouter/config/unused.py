"""Find the router settings that have no effect, so that none is silently ignored."""

import difflib
import re
from collections.abc import Iterator

from evrouter.config.findings import Finding, advice, error, note
from evrouter.config.hooks import SETTING_NAMES
from evrouter.config.table import SUBSYSTEM, ConfigTable

_SCHEDD_SETTINGS = ("NAME", "POOL", "SPOOL", "ADDRESS_FILE", "JOB_QUEUE_LOG")
_STOCK = """
    NAME LOCK ROUTE_NAMES PRE_ROUTE_TRANSFORM_NAMES POST_ROUTE_TRANSFORM_NAMES MAX_JOBS
    SOURCE_JOB_CONSTRAINT DEFAULT_MAX_JOBS_PER_ROUTE DEFAULT_MAX_IDLE_JOBS_PER_ROUTE POLLING_PERIOD
    RELEASE_ON_HOLD ROUND_ROBIN_SELECTION ENTRIES_REFRESH HOOK_KEYWORD CLASSAD_USER_MAP_NAMES
    CREATE_IDTOKEN_NAMES IDTOKEN_REFRESH SEND_ROUTE_IDTOKENS LOG ARGS ENVIRONMENT
"""
_OURS = """
    METRICS_ADDRESS STATE_DIR SCHEDD1_EVENT_LOG SCHEDD2_EVENT_LOG HOOK_TIMEOUT HOOK_ATTEMPTS
    HOOK_CONCURRENCY HOOK_ENVIRONMENT MAX_RERUNS
    UPDATE_INTERVAL RESYNC_INTERVAL ROUTE_HISTORY_LENGTH COOL_DOWN
    THROTTLE_INTERVAL CLAIM_ANY_UNIVERSE MAX_AD_SIZE MAX_WORKERS HISTORY_SIZE
    ROUTES_COMMAND ROUTES_COMMAND_INTERVAL ROUTES_COMMAND_TIMEOUT ROUTES_COMMAND_USER
"""
KNOWN = frozenset(
    [f"JOB_ROUTER_{name}" for name in _STOCK.split()]
    + [f"JOB_ROUTER_SCHEDD{number}_{name}" for number in (1, 2) for name in _SCHEDD_SETTINGS]
    + [f"EVROUTER_{name}" for name in _OURS.split()]
)

_HOOK_TYPES = [name for names in SETTING_NAMES.values() for name in names]
_HOOK_SETTINGS = [
    "CONCURRENCY",
    "ENVIRONMENT",
    *(name + end for name in _HOOK_TYPES for end in ("", "_TIMEOUT", "_ATTEMPTS", "_PERSISTENT")),
]
_KEYWORD_SETTING = re.compile(r"(\w+)_HOOK_(\w+)")
# Definitions take effect when a list names them, and the route table reports JOB_ROUTER_ENTRIES*.
_READ_ELSEWHERE = re.compile(
    r"JOB_ROUTER_(?:(?:ROUTE|TRANSFORM|CREATE_IDTOKEN)_.+|ENTRIES(?:_FILE|_CMD)?)"
    # HTCondor-CE used to generate the first. A starter's hooks have the second.
    r"|JOB_ROUTER_DEFAULTS_GENERATED|\w+_HOOK_\w+_ARGS"
    rf"|\w+_ATTRS_TO_COPY|\w+_HOOK_(?:{'|'.join(_HOOK_SETTINGS)})"
)
_A_ROUTER = re.compile(r"\$\(JOB_ROUTER\)|.*/(?:condor_job_router|bin/evrouter)", re.IGNORECASE)
_WHY_UNUSED = {
    "DEBUG": "use `evrouter run --verbose`",
    "DEFAULTS": "HTCondor has dropped that syntax; `evrouter convert` rewrites it",
    "USE_DEPRECATED_ROUTER_ENTRIES": "`evrouter convert` rewrites the old syntax",
    **dict.fromkeys(
        ("ADDRESS_FILE", "ATTRS", "MAX_FILE_DESCRIPTORS"), "only HTCondor's own daemons read it"
    ),
}
# As HTCondor-CE used to ship them. They leave nothing to convert.
_AS_PACKAGED = {
    ("JOB_ROUTER_DEFAULTS", "$(job_router_defaults_generated)"),
    ("JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES", "false"),
}


def unused_settings(config: ConfigTable) -> Iterator[Finding]:
    for name in _unread(config):
        upper, where, unused = name.upper(), config.origin(name), f"{name} has no effect"
        if why := _WHY_UNUSED.get(upper.removeprefix("JOB_ROUTER_")):
            yield note(f"{where}: {unused}: {why}")
        elif guess := _likely_name(upper):
            # A name such as OLD_<setting>, or one beside the real setting, may be meant to be idle.
            is_certain = config.is_default(guess) and (guess not in upper or upper[:-1] == guess)
            yield (error if is_certain else advice)(None, where, f"{unused}: did you mean {guess}?")
        elif upper.startswith(("JOB_ROUTER_", "EVROUTER_")):
            yield advice(None, where, f"{unused}: there is no such setting")


def _unread(config: ConfigTable) -> list[str]:
    set_here = [name for name in config.names() if not config.is_default(name) and config.raw(name)]
    texts = " ".join(config.raw(name) or "" for name in set_here).upper()
    used_as_macros = set(re.findall(r"\$\w*\((\w+)", texts))
    routers = [name for name in set_here if _A_ROUTER.fullmatch(config.raw(name) or "")]
    daemons = {name.upper() for name in (*routers, *config.get_list("DAEMON_LIST"))}
    others = tuple(f"{name}_" for name in daemons - {SUBSYSTEM} if "ROUTER" in name)
    return [
        name
        for name in sorted(set_here)
        if (upper := name.upper()) not in KNOWN
        and upper not in used_as_macros
        and "." not in upper  # for another daemon, or for a router with another local name
        and not f"{upper}_".startswith(others)  # how the master starts another router
        and (upper, (config.raw(name) or "").lower()) not in _AS_PACKAGED
        and not _READ_ELSEWHERE.fullmatch(upper)
        and ("ROUTER" in upper or "_HOOK_" in upper)
    ]


def _likely_name(name: str) -> str | None:
    if close := difflib.get_close_matches(name, KNOWN, 1, 0.88):
        return close[0]
    hook = _KEYWORD_SETTING.fullmatch(name)
    close = difflib.get_close_matches(hook[2], _HOOK_SETTINGS, 1, 0.8) if hook else []
    if hook and close:
        return f"{hook[1]}_HOOK_{close[0]}"
    return None
