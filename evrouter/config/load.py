"""Read HTCondor's configuration with `condor_config_val`, and trace each line to its file.

The bindings cannot do it: they give no raw values, and end the process on a syntax error.
"""

import functools
import importlib
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

from evrouter.classad.ad import decode, encode
from evrouter.classad.parsing import excerpt
from evrouter.config.routes_command import SETTING as GENERATED
from evrouter.config.table import BUILT_IN, SUBSYSTEM, ConfigTable, Setting, Sources
from evrouter.errors import ConfigError
from evrouter.files import file_holding

_TOOL = "condor_config_val"
# Unlike -dump -verbose, this expands nothing, so no macro can hang the tool or make it exit.
_LIST_EVERYTHING = ("-writeconfig:default,detected,environment,file,source,matches_default", "-")
_PRINT_BIN = "import htcondor2; print(htcondor2.param.get('BIN', ''))"
_TIMEOUT = 120
# What -config prints on standard error, above the names of the files.
_HEADING = re.compile(r"^[\w ]*onfiguration sources?:$", re.MULTILINE)
_FURTHER_FILES = ("LOCAL_CONFIG_DIR", "LOCAL_CONFIG_FILE", "USER_CONFIG_FILE")


def load_config(local_name: str | None = None) -> ConfigTable:
    """Read the configuration that `CONDOR_CONFIG` leads to. Safe to call in a thread."""
    return _load(local_name, None)


def with_file_last(config: ConfigTable, path: Path) -> ConfigTable:
    """The configuration that HTCondor would have if it read this file after all others."""
    if not path.is_file() or re.search(r"[$\n]", str(path.absolute())):
        raise ConfigError(f"{path} must be a plain file, with no $ in its name")
    text = f"{_as_text(config.as_written)}include : {path.absolute()}\n"
    with file_holding(encode(text)) as file:
        known, both = (_name_of(file), BUILT_IN), _load(config.local_name, file)
    added = [each for each in both.as_written if not each.origin.startswith(known)]
    with_bare_cr = (*config.sources.with_bare_cr, *both.sources.with_bare_cr)
    sources = config.sources._replace(with_bare_cr=with_bare_cr)
    return ConfigTable([*config.as_written, *added], config.local_name, sources)


def as_one_file(config: ConfigTable) -> str:
    """For the bindings, which know of no local name. They never see what a program has printed."""
    return _as_text(each for each in config.settings() if not each.origin.startswith(GENERATED))


def _as_text(settings: Iterable[Setting]) -> str:
    """It makes HTCondor read no other file, and run no command."""
    tag = secrets.token_hex()
    blocks = [
        f"{name} @={tag}\n{raw}\n@{tag}\n" if "\n" in raw else f"{name} = {raw}\n"
        for name, raw, origin, _ in settings
        if origin != BUILT_IN or name == "CONFIG_ROOT"
    ]
    return "".join([*blocks, *(f"{name} =\n" for name in _FURTHER_FILES)])


def activate_bindings(config: ConfigTable) -> None:
    """Make the bindings in this process use this configuration as the job router, user maps too."""
    with file_holding(encode(as_one_file(config))) as file:
        activate_bindings_from(file)


def activate_bindings_from(file: BinaryIO) -> None:
    """The file holds what `as_one_file` gave."""
    before, os.environ["CONDOR_CONFIG"] = os.environ.get("CONDOR_CONFIG"), _name_of(file)
    try:
        htcondor = importlib.import_module("htcondor2")
        try:
            htcondor.set_subsystem(SUBSYSTEM)
            htcondor.reload_config()
        except htcondor.HTCondorException as error:
            raise ConfigError(f"HTCondor's bindings refuse the configuration: {error}") from None
    finally:
        del os.environ["CONDOR_CONFIG"]
        os.environ.update({} if before is None else {"CONDOR_CONFIG": before})


def _name_of(file: BinaryIO) -> str:
    return f"/proc/self/fd/{file.fileno()}"


def _load(local_name: str | None, root: BinaryIO | None) -> ConfigTable:
    local, began = ("-local-name", local_name) if local_name else (), time.time()
    try:
        command = (_find_tool(), "-subsystem", SUBSYSTEM, *local, "-config", *_LIST_EVERYTHING)
        output, complaints = _run(command, root)
    except ConfigError as error:
        raise ConfigError(f"cannot read HTCondor's configuration: {error}") from None
    names, _, listing = output.partition("#\n# from ")
    settings, read = parse_listing(listing), [name.strip() for name in names.split("\n")]
    origins = {setting.origin.partition(", line ")[0] for setting in settings}
    commands = [name for name in read if name.endswith("|")]
    doubts = [f"{name.rstrip('| ')} printed nothing" for name in commands if name not in origins]
    doubts += [f"said: {excerpt(complaints)}"] if commands and complaints else []
    files = tuple(name for name in read if name and name not in commands)
    with_bare_cr = tuple(name for name in files if any("\r" in line for line in _read_lines(name)))
    return ConfigTable(settings, local_name, Sources(files, tuple(doubts), with_bare_cr, began))


def _find_tool() -> str:
    tool = shutil.which(_TOOL)
    if tool is None and (folder := output_of(sys.executable, "-P", "-c", _PRINT_BIN).strip()):
        tool = shutil.which(_TOOL, path=folder)
    if tool is None:
        raise ConfigError(f"{_TOOL} is neither on PATH nor in $(BIN)")
    return tool


def output_of(*command: str) -> str:
    """Run one of HTCondor's tools. Raises ConfigError with what it said."""
    return _run(command, None)[0]


def _run(command: tuple[str, ...], root: BinaryIO | None) -> tuple[str, str]:
    """Its output, and its complaints. `root` takes the place of `CONDOR_CONFIG`."""
    try:
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"CONDOR_CONFIG": _name_of(root)} if root else None,
            pass_fds=[root.fileno()] if root else [],
            process_group=0,
        ) as process:
            try:
                output, errors = process.communicate(timeout=_TIMEOUT)
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
    except subprocess.TimeoutExpired:
        raise ConfigError(
            f"{command[0]} did not end within {_TIMEOUT} s; "
            "look for an included command that hangs, or macros that refer to each other"
        ) from None
    except OSError as error:
        raise ConfigError(f"cannot run {command[0]}: {error.strerror}") from None
    said = " ".join(_HEADING.sub("", errors.decode("utf-8", "backslashreplace")).split())
    if process.returncode:
        said = said.replace("\ufeff", "(a byte-order mark, which HTCondor does not accept)")
        raise ConfigError(said or f"{command[0]} exited with status {process.returncode}")
    return decode(output), said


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
        text = decode(Path(path).read_bytes()) if Path(path).is_file() else ""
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
