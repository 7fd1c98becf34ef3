"""Read the listing that `condor_config_val -writeconfig` prints, and trace lines to their files."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

from evrouter.config.table import BUILT_IN, Setting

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
