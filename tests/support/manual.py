"""The commands in the manual, for tests that run them as they are written."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
_HEADING_OR_BLOCK = re.compile(r"^#+ ([^\n]*)$|^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def commands(page: str) -> dict[str, list[str]]:
    """The `sh` blocks of a page, by the heading that they stand under."""
    found: dict[str, list[str]] = {}
    current = ""
    for heading, language, block in _HEADING_OR_BLOCK.findall((DOCS / page).read_text()):
        current = heading or current
        if language == "sh":
            found.setdefault(current, []).append(block)
    return found
