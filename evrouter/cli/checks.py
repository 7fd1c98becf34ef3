"""What `evrouter check` looks at: the routes, and all that the daemon needs around them."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from evrouter.config.hooks import HookSets
from evrouter.config.load import activate_bindings, load_config
from evrouter.config.schedds import ScheddSettings
from evrouter.config.settings import Settings, read_settings
from evrouter.config.table import ConfigTable
from evrouter.config.unused import find_unused
from evrouter.control.state_folder import StateFolder, StateFolderError
from evrouter.daemon.control.callers import admin_uids
from evrouter.errors import ConfigError
from evrouter.processes.safety import why_unfit
from evrouter.routes.lint.finding import Finding, advice, error
from evrouter.routes.lint.whole_table import lint

# A finding, or a note on what could not be checked or does not apply.
Remark = Finding | str


def run_checks(local_name: str | None) -> tuple[list[Finding], list[str]]:
    """The findings, errors first, and the notes."""
    remarks: list[Remark] = []
    try:
        for remark in _remarks(local_name):
            remarks.append(remark)
    except ConfigError as failure:
        remarks.append(error(None, "the configuration", str(failure)))
    findings = dict.fromkeys(each for each in remarks if isinstance(each, Finding))
    notes = [each for each in remarks if isinstance(each, str)]
    return sorted(findings, key=lambda finding: finding.severity != "error"), notes


def _remarks(local_name: str | None) -> Iterator[Remark]:
    config = load_config(local_name)
    activate_bindings(local_name, config)
    yield from lint(config)
    yield from _unused(config)
    settings = read_settings(config)
    yield from _hooks(config, settings.hooks)
    yield from _state_folder(config, settings)
    # Only now: the bindings read the configuration as they are imported, and exit if it is broken.
    from evrouter.cli import check_schedds

    if unusable := check_schedds.check_bindings():
        yield unusable
        return
    for schedd in dict.fromkeys((settings.source, settings.destination)):
        if trouble := check_schedds.check_authentication(schedd):
            yield trouble
        elif schedd is not settings.source and (
            remark := check_schedds.check_impersonation(settings.source, schedd)
        ):
            yield remark
        is_up = not isinstance(trouble, str)
        yield from _event_log(config, schedd, is_source=schedd is settings.source, is_up=is_up)
        yield from _queue_log(schedd, is_up=is_up)


def _unused(config: ConfigTable) -> Iterator[Remark]:
    for name, why, kind in find_unused(config):
        where, message = config.origin(name), f"{name} has no effect: {why}"
        if kind == "stock only":
            yield f"{where}: {message}"
        else:
            yield (error if kind == "misspelt" else advice)(None, where, message)


def _hooks(config: ConfigTable, hooks: HookSets) -> Iterator[Finding]:
    for hook in hooks.all_hooks():
        if why := why_unfit(hook.path):
            yield error(None, config.origin(hook.setting), f"{hook.setting} will fail: {why}")
    keyword = hooks.default_keyword
    if keyword and keyword.lower() not in hooks.by_keyword:
        message = f"JOB_ROUTER_HOOK_KEYWORD is {keyword}, but no {keyword}_HOOK_* names a hook"
        yield advice(None, config.origin("JOB_ROUTER_HOOK_KEYWORD"), message)


def _state_folder(config: ConfigTable, settings: Settings) -> Iterator[Finding]:
    # Only root can tell which accounts a daemon that runs as root would trust.
    if os.geteuid() == 0 and os.path.lexists(settings.state_dir):
        try:
            StateFolder(settings.state_dir, admin_uids(config), create=False)
        except StateFolderError as failure:
            where = _where(config, "EVROUTER_STATE_DIR")
            yield error(None, where, f"{failure}, so no command will get an answer")


def _event_log(
    config: ConfigTable, schedd: ScheddSettings, *, is_source: bool, is_up: bool
) -> Iterator[Remark]:
    setting = f"EVROUTER_{schedd.label.upper()}_EVENT_LOG"
    if is_source and not config.get(setting):
        setting = "EVENT_LOG"
    where, path = _where(config, setting), schedd.event_log
    if path is None:
        late = "so the start and end of jobs are seen late"
        yield advice(None, where, f"the event log is off ({setting} is not set), {late}")
    elif why := _why_unreadable(path):
        message = f"the event log {path} ({setting}) cannot be read: {why}"
        if os.path.lexists(path) or (is_up and not os.path.isdir(path.parent)):
            yield error(None, where, message)
        elif not os.path.isdir(path.parent):
            yield advice(None, where, message)
        # Otherwise, the schedd creates it with its first event.


def _queue_log(schedd: ScheddSettings, *, is_up: bool) -> Iterator[Remark]:
    path = schedd.queue_log
    if is_up and path and (why := _why_unreadable(path)):
        message = f"the queue log {path} cannot be read ({why}), and queries are slower"
        # Only root and condor may read it, so another account's check says little.
        yield advice(None, schedd.label, message) if os.geteuid() == 0 else message


def _why_unreadable(path: Path) -> str | None:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            return "it is not a file"
        path.open("rb").close()
    except OSError as failure:
        return failure.strerror
    return None


def _where(config: ConfigTable, setting: str) -> str:
    return setting if config.is_default(setting) else config.origin(setting)
