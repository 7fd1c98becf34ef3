"""Read HTCondor's configuration with HTCondor's own tool.

The bindings cannot do it: they give no raw values, and end the process on a syntax error.
"""

import importlib
import shutil
import subprocess
import sys

from evrouter.ads.encoding import decode
from evrouter.ads.expression import forget_results
from evrouter.config.listing import parse_listing
from evrouter.config.table import SUBSYSTEM, ConfigTable
from evrouter.errors import ConfigError

_TOOL = "condor_config_val"
# Unlike -dump -verbose, this expands nothing, so no macro can hang the tool or make it exit.
_LIST_EVERYTHING = ("-writeconfig:default,detected,environment,file,source", "-")
_PRINT_BIN = "import htcondor2; print(htcondor2.param.get('BIN', ''))"
_TIMEOUT = 120


def load_config(local_name: str | None = None) -> ConfigTable:
    """Read the configuration that `CONDOR_CONFIG` leads to. Safe to call in a thread."""
    local = ("-local-name", local_name) if local_name else ()
    listing = _output(_find_tool(), "-subsystem", SUBSYSTEM, *local, *_LIST_EVERYTHING)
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
    forget_results()


def _find_tool() -> str:
    tool = shutil.which(_TOOL)
    if tool is None and (folder := _output(sys.executable, "-P", "-c", _PRINT_BIN).strip()):
        tool = shutil.which(_TOOL, path=folder)
    if tool is None:
        raise ConfigError(
            f"cannot read HTCondor's configuration: {_TOOL} is neither on PATH nor in $(BIN)"
        )
    return tool


def _output(*command: str) -> str:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT, check=False
        )
    except subprocess.TimeoutExpired:
        raise ConfigError(
            f"HTCondor's configuration was not read within {_TIMEOUT} s; "
            "look for an included command that hangs, or macros that refer to each other"
        ) from None
    except OSError as error:
        raise ConfigError(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        reason = " ".join(done.stderr.decode("utf-8", "backslashreplace").split())
        reason = reason.replace("\ufeff", "(a byte-order mark, which HTCondor does not accept)")
        reason = reason or f"{command[0]} exited with status {done.returncode}"
        raise ConfigError(f"cannot read HTCondor's configuration: {reason}")
    return decode(done.stdout)
