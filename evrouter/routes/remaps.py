"""Apply `TransferOutputRemaps`, a list of `name = new name` separated by semicolons."""

import re

MAX_REMAPS = 128
_PIECE = re.compile(r"\\(.)|([=;])|([^\\=;]+)", re.DOTALL)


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
    fields = [""]
    for escaped, sign, plain in _PIECE.findall(rules + ";"):
        if sign == ";":
            if len(fields) == 2:
                targets.setdefault(*fields)
            fields = [""]
        elif sign and len(fields) == 1:
            fields.append("")
        else:
            fields[-1] += escaped or sign or "".join(plain.split())
    return targets
