"""How HTCondor is set up to write job events: to a job's own logs, and to `EVENT_LOG`."""

from enum import IntFlag
from pathlib import Path
from typing import NamedTuple

from evrouter.config.values import SettingReader


class Options(IntFlag):
    """The words of `*_FORMAT_OPTIONS`. The first two are also the bits of `UserLogUseXML`."""

    XML = 1
    JSON = 2  # outweighs XML
    ISO_DATE = 4
    UTC = 8
    SUB_SECOND = 16


AS_CLASSAD = Options.XML | Options.JSON


class Locking(NamedTuple):
    enabled: bool = False
    folder: str | None = None  # of the lock files; None locks the log itself


class EventLog(NamedTuple):
    path: Path
    rotation_lock: Path
    max_rotations: int = 1
    options: Options = Options(0)
    attributes: tuple[str, ...] = ()  # for a job ad information event after each event
    locking: Locking = Locking()
    sync: bool = False


class LogSettings(NamedTuple):
    options: Options = Options.ISO_DATE
    locking: Locking = Locking()
    event_log: EventLog | None = None


def read_log_settings(values: SettingReader) -> LogSettings:
    # Whether a job's log is XML or JSON is for its own ad to say.
    options = _options(values, "DEFAULT_USERLOG_FORMAT_OPTIONS", Options.ISO_DATE) & ~AS_CLASSAD
    return LogSettings(options, _locking(values, "ENABLE_USERLOG_LOCKING"), _event_log(values))


def _event_log(values: SettingReader) -> EventLog | None:
    if (path := values.path("EVENT_LOG")) is None:
        return None
    options = _options(values, "EVENT_LOG_FORMAT_OPTIONS", Options(0))
    if values.flag("EVENT_LOG_USE_XML", False):
        options = options & ~Options.JSON | Options.XML
    return EventLog(
        path=path.absolute(),
        rotation_lock=values.path("EVENT_LOG_ROTATION_LOCK") or Path(f"{path}.lock"),
        max_rotations=values.integer("EVENT_LOG_MAX_ROTATIONS", 1),
        options=options,
        attributes=values.names("EVENT_LOG_JOB_AD_INFORMATION_ATTRS"),
        locking=_locking(values, "EVENT_LOG_LOCKING"),
        sync=values.flag("EVENT_LOG_FSYNC", False),
    )


def _options(values: SettingReader, name: str, options: Options) -> Options:
    """`!` turns a word off. HTCondor ignores the words that it does not know."""
    for word in map(str.upper, values.names(name)):
        if word == "LEGACY":
            options &= AS_CLASSAD
        elif word == "!LEGACY":
            options |= Options.ISO_DATE
        elif option := Options.__members__.get(word.removeprefix("!")):
            options = options & ~option if word.startswith("!") else options | option
    return options


def _locking(values: SettingReader, switch: str) -> Locking:
    if not values.flag(switch, False):
        return Locking()
    if not values.flag("CREATE_LOCKS_ON_LOCAL_DISK", True):
        return Locking(enabled=True)
    temporary = values.text("TMP_DIR") or values.text("TEMP_DIR") or "/tmp"
    return Locking(True, values.text("LOCAL_DISK_LOCK_DIR") or f"{temporary}/condorLocks")
