"""Log to standard error, from a thread, so that a slow reader never holds up routing."""

import contextlib
import json
import logging
import os
import queue
from collections.abc import Iterator
from logging.handlers import QueueHandler, QueueListener
from typing import TextIO

_SYSLOG_PRIORITY = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}
_BACKLOG = 100_000
_Records = queue.SimpleQueue[logging.LogRecord]


class _JournalFormatter(logging.Formatter):
    """journald adds the time itself, and reads a line's priority from this prefix."""

    def format(self, record: logging.LogRecord) -> str:
        return f"<{_SYSLOG_PRIORITY.get(record.levelno, 3)}>{record.getMessage()}"


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": record.created, "level": record.levelname, "message": record.getMessage()}
        return json.dumps(line | getattr(record, "fields", {}))


class _DroppingHandler(QueueHandler):
    def __init__(self, records: _Records) -> None:
        super().__init__(records)
        self._records = records

    def enqueue(self, record: logging.LogRecord) -> None:
        if self._records.qsize() < _BACKLOG:
            self._records.put(record)


class _BatchingHandler(logging.StreamHandler[TextIO]):
    """Each write costs the thread its turn at the GIL, so a backlog is written in large pieces."""

    def __init__(self, stream: TextIO, records: _Records) -> None:
        super().__init__(stream)
        self._records = records

    def flush(self) -> None:
        if self._records.empty():
            super().flush()


@contextlib.contextmanager
def logging_to_stderr(*, verbose: bool, as_json: bool) -> Iterator[None]:
    records: _Records = queue.SimpleQueue()
    file = open(2, "w", 1 << 16, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
    stream = _BatchingHandler(file, records)
    stderr = os.fstat(2)
    if as_json:
        stream.setFormatter(_JsonFormatter())
    elif os.environ.get("JOURNAL_STREAM") == f"{stderr.st_dev}:{stderr.st_ino}":
        stream.setFormatter(_JournalFormatter())
    else:
        stream.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.raiseExceptions = False
    logging.getLogger().addHandler(_DroppingHandler(records))
    logging.getLogger("evrouter").setLevel(logging.DEBUG if verbose else logging.INFO)
    listener = QueueListener(records, stream)
    listener.start()
    try:
        yield
    finally:
        listener.stop()
        with contextlib.suppress(OSError):
            file.flush()
