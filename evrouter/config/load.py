"""Read HTCondor's configuration with `condor_config_val`, and trace each line to its file.

The bindings cannot do it: they give no raw values, and end the process on a syntax error.
"""

import functools
import importlib
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from evrouter.classad.ad import decode
from evrouter.config.table import BUILT_IN, SUBSYSTEM, ConfigTable, Setting
from evrouter.errors import ConfigError

_TOOL = "condor_config_val"
# Unlike -dump -verbose, this expands nothing, so no macro can hang the tool or make it exit.
_LIST_EVERYTHING = ("-writeconfig:default,detected,environment,file,source", "-")
_PRINT_BIN = "import htcondor2; print(htcondor2.param.get('BIN', ''))"
_TIMEOUT = 120


def load_config(local_name: str | None = None) -> ConfigTable:
    """Read the configuration that `CONDOR_CONFIG` leads to. Safe to call in a thread."""
    local = ("-local-name", local_name) if local_name else ()
    try:
        listing = output_of(_find_tool(), "-subsystem", SUBSYSTEM, *local, *_LIST_EVERYTHING)
    except ConfigError as error:
        raise ConfigError(f"cannot read HTCondor's configuration: {error}") from None
    return ConfigTable(parse_listing(listing), local_name)


def activate_bindings(local_name: str | None = None, config: ConfigTable | None = None) -> None:
    """Make the bindings in this process read the configuration as the job router, user maps too.

    Pass a `config` that was just loaded to save checking the files again.
    """
    if config is None:
        config = load_config(local_name)
    htcondor = importlib.import_module("htcondor2")
    try:
        htcondor.set_subsystem(SUBSYSTEM)
        htcondor.reload_config()
        if config.local_name:
            # The bindings know of no local name, so they are given its settings one by one.
            for name in config.names():
                if (raw := config.raw(f"{config.local_name}.{name}")) is not None:
                    htcondor.param[name] = htcondor.param[f"{SUBSYSTEM}.{name}"] = raw
            htcondor.reload_config_usermaps()
    except htcondor.HTCondorException as error:
        raise ConfigError(f"HTCondor's bindings refuse the configuration: {error}") from None


def _find_tool() -> str:
    tool = shutil.which(_TOOL)
    if tool is None and (folder := output_of(sys.executable, "-P", "-c", _PRINT_BIN).strip()):
        tool = shutil.which(_TOOL, path=folder)
    if tool is None:
        raise ConfigError(f"{_TOOL} is neither on PATH nor in $(BIN)")
    return tool


def output_of(*command: str) -> str:
    """Run one of HTCondor's tools. Raises ConfigError with what it said."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT, check=False
        )
    except subprocess.TimeoutExpired:
        raise ConfigError(
            f"{command[0]} did not end within {_TIMEOUT} s; "
            "look for an included command that hangs, or macros that refer to each other"
        ) from None
    except OSError as error:
        raise ConfigError(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        reason = " ".join(done.stderr.decode("utf-8", "backslashreplace").split())
        reason = reason.replace("\ufeff", "(a byte-order mark, which HTCondor does not accept)")
        raise ConfigError(reason or f"{command[0]} exited with status {done.returncode}")
    return decode(done.stdout)


_ORIGIN = r"<[\w -]+>.*|.*, line [0-9]+.*"
# A few built-in values run over several lines without being printed as a block.
_SETTING = re.compile(
    rf"^([\w./]+) (?:= ?(.*(?>(?:\n(?!{_ORIGIN}).*)*))"
    rf"|@=end\n((?>(?:(?!@end$).*\n)*))@end)\n({_ORIGIN})",
    re.MULTILINE,
)
_FILE_AND_LINE = re.compile(r"(.*), line ([0-9]+)")
_ORIGINS = {
    "<Default>": BUILT_IN,
    "<Detected>": BUILT_IN,
    "<Environment>": "the environment",
}


def parse_listing(listing: str) -> list[Setting]:
    read = functools.cache(_read_lines)
    settings = []
    for name, line, block, origin in _SETTING.findall(listing):
        raw = line or "\n".join(part.removeprefix("   ") for part in block.split("\n")[:-1])
        setting = Setting(name, raw, _ORIGINS.get(origin.partition(",")[0], origin))
        is_transform = "ROUTE" in name.upper() or "TRANSFORM" in name.upper()
        settings.append(_traced(setting, read) if is_transform else setting)
    return settings


def _read_lines(path: str) -> list[str]:
    """Nothing for a source that is not a plain file, such as the output of a command."""
    try:
        text = Path(path).read_text("utf-8", "surrogateescape") if Path(path).is_file() else ""
    except OSError:
        return []
    return [line.strip() for line in text.split("\n")]


def _traced(setting: Setting, read: Callable[[str], list[str]]) -> Setting:
    """HTCondor reports only the line that closes an `@=` block, and drops comments from it."""
    place = _FILE_AND_LINE.fullmatch(setting.origin)
    if not place:
        return setting
    path, last = place[1], int(place[2])
    lines = read(path)[:last]
    if len(lines) < last or not lines or not lines[-1].startswith("@"):
        return setting
    opener = re.compile(rf"{re.escape(setting.name)}\s+@=\s*{re.escape(lines[-1][1:])}", re.I)
    first = next((n for n in range(last - 1, 0, -1) if opener.fullmatch(lines[n - 1])), None)
    if first is None:
        return setting
    origins, continued = [], False
    for number, line in enumerate(lines[first:-1], first + 1):
        if line.startswith("#"):
            continue
        if line and not continued:
            origins.append(f"{path}, line {number}")
        continued = line.endswith("\\")
    in_step = len(origins) == setting.raw.count("\n") + 1
    return setting._replace(
        origin=f"{path}, line {first}", line_origins=tuple(origins) if in_step else ()
    )
