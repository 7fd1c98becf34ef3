"""A write to a job's ad, as data."""

from typing import NamedTuple


class EditStage(NamedTuple):
    """Attributes that may be written in any order.

    With `only_if`, each is written only while that constraint holds. That costs the schedd a scan
    of its queue, so it is kept for writes that could undo something a user has just done.
    """

    values: dict[str, str]
    only_if: str | None = None
