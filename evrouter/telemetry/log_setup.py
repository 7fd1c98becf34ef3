"""Log to standard error, from a thread, so that a slow reader never holds up routing."""

import contextlib
import json
import logging
import os
import queue
from collections.abc import Iterator
from logging.handlers import QueueHandler, QueueListener

_SYSLOG_PRIORITY = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}
_BACKLOG = 100_000


class _JournalFormatter(logging.Formatter):
    """journald adds the time itself, and reads a line's priority from this prefix."""

    def format(self, record: logging.LogRecord) -> str:
        return f"<{_SYSLOG_PRIORITY.get(record.levelno, 3)}>{record.getMessage()}"


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": record.created, "level": record.levelname, "message": record.getMessage()}
        return json.dumps(line | getattr(record, "fields", {}))


class _DroppingHandler(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(queue.Full):
            self.queue.put_nowait(record)


@contextlib.contextmanager
def logging_to_stderr(*, verbose: bool, as_json: bool) -> Iterator[None]:
    stream = logging.StreamHandler()
    stderr = os.fstat(2)
    if as_json:
        stream.setFormatter(_JsonFormatter())
    elif os.environ.get("JOURNAL_STREAM") == f"{stderr.st_dev}:{stderr.st_ino}":
        stream.setFormatter(_JournalFormatter())
    else:
        stream.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    records: queue.Queue[logging.LogRecord] = queue.Queue(_BACKLOG)
    logging.raiseExceptions = False
    logging.getLogger().addHandler(_DroppingHandler(records))
    logging.getLogger("evrouter").setLevel(logging.DEBUG if verbose else logging.INFO)
    listener = QueueListener(records, stream)
    listener.start()
    try:
        yield
    finally:
        listener.stop()
