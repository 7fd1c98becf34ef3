"""One line for everything that the router decides about a job, apart from its own health."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from evrouter.ads.encoding import one_line
from evrouter.ads.job import JobId

log = logging.getLogger("evrouter.decisions")


class Decision(NamedTuple):
    time: float
    job: JobId
    copy: JobId | None
    route: str
    owner: str
    what: str
    detail: str


class Decisions:
    def __init__(self) -> None:
        self.listeners: list[Callable[[Decision], None]] = []

    def record(
        self,
        job: JobId,
        copy: JobId | None,
        route: str,
        owner: str,
        what: str,
        detail: str = "",
        level: int = logging.INFO,
    ) -> None:
        route, owner, detail = one_line(route), one_line(owner), one_line(detail)
        text = f"{what}: {detail}" if detail else what
        if log.isEnabledFor(level):
            fields = {"job": str(job), "copy": copy and str(copy), "route": route or None}
            fields |= {"owner": owner, "what": what, "detail": detail}
            line = f"job={job} copy={copy or '-'} route={route or '-'} {text}"
            log.log(level, "%s", line, extra={"fields": fields})
        for listener in self.listeners:
            listener(Decision(time.time(), job, copy, route, owner, what, detail))
