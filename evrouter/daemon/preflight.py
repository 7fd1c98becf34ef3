"""What stops or warns `run` at its start. `check` reports the same, by calling the same code."""

import logging
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from evrouter.config.findings import Finding, advice, error, note
from evrouter.config.load import output_of
from evrouter.config.schedds import ScheddSettings
from evrouter.config.settings import Settings
from evrouter.config.table import ROUTE_NAMES, ConfigTable
from evrouter.config.unused import unused_settings
from evrouter.daemon.lock import is_locked
from evrouter.errors import ConfigError, EvrouterError
from evrouter.routes.configuration import Configuration
from evrouter.routes.lint.whole_table import lint
from evrouter.schedd.link import require_findable
from evrouter.schedd.worker import probes, qmgmt
from evrouter.state.stored import Stored
from evrouter.telemetry import http
from evrouter.workers.accounts import only_owner
from evrouter.workers.safety import why_unfit

log = logging.getLogger(__name__)


def configure(config: ConfigTable) -> Configuration:
    """Raises EvrouterError."""
    qmgmt.self_test()
    configuration = Configuration(config, only_owner())
    for schedd in (configuration.settings.source, configuration.settings.destination):
        require_findable(schedd)
    return configuration


def warn(configuration: Configuration, found: list[Finding], known: set[str]) -> set[str]:
    """Log the errors `found` and the lesser problems, unless they are known. Return them all."""
    table = configuration.table
    problems = [*table.problems, *beyond_broken_routes(configuration, found)]
    problems += [*configuration.hidden_routes, *_settings(configuration)]
    texts = list(dict.fromkeys(map(str, problems)))
    if not table.routes:
        texts.append("there are no routes (JOB_ROUTER_ROUTE_NAMES), so no job is routed")
    for text in texts:
        if text not in known:
            log.warning("%s", text)
    return set(texts)


def beyond_broken_routes(configuration: Configuration, found: list[Finding]) -> list[Finding]:
    """A route that could not be loaded is reported as such."""
    broken = {problem.route for problem in configuration.table.problems}
    return [each for each in found if each.route not in broken]


def errors(configuration: Configuration) -> list[Finding]:
    """What `check` calls an error in routes and settings. A site may mean to have no route."""
    found = [*lint(configuration.table.config), *_settings(configuration)]
    return [each for each in found if each.severity == "error" and each.where != ROUTE_NAMES]


def errors_and_new(old: ConfigTable, new: ConfigTable) -> list[list[Finding]]:
    """The new one's errors, and those of them that the old one lacks.

    The old one is checked afresh, so that a hook or a map that has gone blocks no reload.
    """
    found = errors(Configuration(new))
    known = {each.identity for each in errors(Configuration(old))} if found else set()
    return [found, [each for each in found if each.identity not in known]]


def check(config: ConfigTable) -> Iterator[Finding]:
    """It changes nothing. Raises EvrouterError where `run` could go no further."""
    yield from lint(config)
    configuration = configure(config)
    settings = configuration.settings
    yield from _settings(configuration)
    yield from _tokens(config, settings)
    if os.geteuid() == 0:  # only root can tell what a daemon that runs as root may open
        where = _where(config, "EVROUTER_STATE_DIR")
        yield from (
            error(None, where, why) for why in Stored(configuration, read_only=True).problems()
        )
    for schedd in dict.fromkeys((settings.source, settings.destination)):
        trouble = probes.check_authentication(schedd)
        is_up = trouble is None or trouble.severity != "note"
        if not trouble and schedd is not settings.source:
            trouble = probes.check_impersonation(settings.source, schedd)
        yield from [trouble] if trouble else []
        yield from _logs(config, schedd, settings, is_up=is_up)
    try:
        if is_locked(settings.lock_file):
            yield note(
                f"a router called {settings.name} is running, so its metrics address was not tested"
            )
        else:
            http.listen(settings.metrics_address).close()
    except EvrouterError as failure:
        # Another account's check says little of what the daemon may open.
        yield error(None, "the daemon", str(failure)) if os.geteuid() == 0 else note(str(failure))


def _settings(configuration: Configuration) -> Iterator[Finding]:
    config, settings = configuration.table.config, configuration.settings
    yield from unused_settings(config)
    yield from settings.policy.ignored
    yield from settings.tokens.broken.values()
    for hook in settings.hooks.all_hooks():
        if why := why_unfit(hook.path):
            yield error(None, config.origin(hook.setting), f"{hook.setting} will fail: {why}")
    for hook in (hook for each in settings.hooks.by_keyword.values() for hook in each.of_starters):
        message = f"{hook.setting} is taken for a starter's hook, as there is no {hook.path} here"
        yield advice(None, config.origin(hook.setting), message)
    keyword = settings.hooks.default_keyword
    if keyword and keyword.lower() not in settings.hooks.by_keyword:
        message = f"JOB_ROUTER_HOOK_KEYWORD is {keyword}, but no {keyword}_HOOK_* names a hook"
        yield advice(None, config.origin("JOB_ROUTER_HOOK_KEYWORD"), message)
    if settings.destination is settings.source and config.get(name := "EVROUTER_SCHEDD2_EVENT_LOG"):
        message = f"{name} has no effect: no JOB_ROUTER_SCHEDD2_* setting names a second schedd"
        yield advice(None, config.origin(name), message)
    for schedd in dict.fromkeys((settings.source, settings.destination)):
        if schedd.event_log is None:
            setting = _event_log_setting(config, schedd, settings)
            late = "so the start and end of jobs are seen up to 5 s late"
            yield advice(None, _where(config, setting), f"{setting} is not set, {late}")


def _tokens(config: ConfigTable, settings: Settings) -> Iterator[Finding]:
    for token in settings.tokens.sound if os.geteuid() == 0 else ():
        where = config.origin(f"JOB_ROUTER_CREATE_IDTOKEN_{token.name}")
        try:
            output_of(*token.command)
            os.stat(token.path.parent)
        except (ConfigError, OSError) as failure:
            yield error(None, where, f"token {token.name} cannot be made: {failure}")


def _logs(
    config: ConfigTable, schedd: ScheddSettings, settings: Settings, *, is_up: bool
) -> Iterator[Finding]:
    if (path := schedd.event_log) and (why := _why_unreadable(path)):
        setting = _event_log_setting(config, schedd, settings)
        where, message = (
            _where(config, setting),
            f"the event log {path} ({setting}) cannot be read: {why}",
        )
        if os.path.lexists(path) or (is_up and not os.path.isdir(path.parent)):
            yield error(None, where, message)
        elif not os.path.isdir(path.parent):
            yield advice(None, where, message)
        # Otherwise, the schedd creates it with its first event.
    if is_up and (path := schedd.queue_log) and (why := _why_unreadable(path)):
        message = f"the queue log {path} cannot be read ({why}), and queries are slower"
        yield advice(None, schedd.label, message) if os.geteuid() == 0 else note(message)


def _event_log_setting(config: ConfigTable, schedd: ScheddSettings, settings: Settings) -> str:
    own = f"EVROUTER_{schedd.label.upper()}_EVENT_LOG"
    return "EVENT_LOG" if schedd is settings.source and not config.get(own) else own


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
