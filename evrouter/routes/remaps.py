"""Apply `TransferOutputRemaps`, a list of `name = new name` separated by semicolons."""

import re

MAX_REMAPS = 128
_SEMICOLON = re.compile(r"(?<!\\);")
_EQUALS = re.compile(r"(?<!\\)=")


def remapped(rules: str, path: str) -> str:
    """Where `path` ends up. Rules chain and apply to folders; a cycle changes nothing."""
    targets = _parse(rules)
    current, below = path, ""
    result = path
    for _ in range(MAX_REMAPS):
        if current in targets:
            current = targets[current]
            result = current + below
        elif "/" in current:
            current, _, leaf = current.rpartition("/")
            below = f"/{leaf}{below}"
        else:
            return result
    return path


def _parse(rules: str) -> dict[str, str]:
    targets: dict[str, str] = {}
    for rule in _SEMICOLON.split(rules.replace("\t", "")):
        name, *target = _EQUALS.split(rule, maxsplit=1)
        if target:
            targets.setdefault(
                name.replace("\\=", "=").strip(), target[0].replace("\\;", ";").strip()
            )
    return targets
