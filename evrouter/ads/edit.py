"""A write to a job's ad, as data."""

import re
from typing import NamedTuple

_UNFIT = re.compile("[\0\n\r\udc80-\udcff]")


class EditStage(NamedTuple):
    """Attributes that may be written in any order.

    With `only_if`, each is written only while that constraint holds. That costs the schedd a scan
    of its queue, so it is kept for writes that could undo something a user has just done.
    """

    values: dict[str, str]
    only_if: str | None = None


def fits_an_edit(value: str) -> bool:
    """A schedd takes no line break, and the bindings edit only in UTF-8."""
    return _UNFIT.search(value) is None
