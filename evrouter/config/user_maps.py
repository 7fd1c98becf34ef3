"""Why one of the maps that `userMap()` reads is not loaded. HTCondor passes over it in silence."""

from typing import NamedTuple

from evrouter.config.table import ConfigTable

_NAMES = "JOB_ROUTER_CLASSAD_USER_MAP_NAMES"


class MapFault(NamedTuple):
    reason: str
    is_certain: bool = True


def why_map_is_empty(config: ConfigTable, name: str) -> MapFault | None:
    file_setting, data_setting = f"CLASSAD_USER_MAPFILE_{name}", f"CLASSAD_USER_MAPDATA_{name}"
    if name.lower() not in map(str.lower, config.get_list(_NAMES)):
        return MapFault(f"{_NAMES} does not list {name}")
    if path := config.get(file_setting):
        try:
            open(path, "rb").close()
        except OSError as failure:
            # The daemon may have rights that this account lacks.
            is_certain = not isinstance(failure, PermissionError)
            return MapFault(f"cannot read {path} ({file_setting}): {failure.strerror}", is_certain)
    elif not config.raw(data_setting):
        return MapFault(f"neither {file_setting} nor {data_setting} is set")
    return None
