"""Events as evrouter writes them, without a daemon."""

from enum import IntEnum

from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.job import JobId
from evrouter.config.user_logs import LogSettings
from evrouter.userlog.attributes import Attributes
from evrouter.userlog.entries import Entry, entries_for
from evrouter.userlog.events import Kind

NOW = 1_800_000_000


class Format(IntEnum):
    """Values of `UserLogUseXML`."""

    TEXT = 0
    XML = 1
    JSON = 2


def entries_of(
    kind: Kind,
    job: JobId,
    values: dict[str, str],
    settings: LogSettings | None = None,
    once: bool = False,
) -> list[Entry]:
    ad = Attributes(Ad.of(values), Evaluator())
    return entries_for(kind, job, ad, NOW, settings or LogSettings(), once=once)


def text_of(kind: Kind, job: JobId, log_format: Format = Format.TEXT, **values: str) -> bytes:
    log = {"UserLog": '"/log"', "UserLogUseXML": str(log_format.value)}
    return entries_of(kind, job, values | log)[0].text
