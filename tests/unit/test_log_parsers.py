"""Both log parsers give the same result however their input is cut, and survive any bytes."""

import random

import pytest

from evrouter.classad.job import JobId
from evrouter.queue import queue_log
from evrouter.queue.event_log import MAX_LINE, Event, EventLogParser
from evrouter.queue.queue_log import DamagedLogError, QueueLogParser

EVENTS = (
    b"008 (-01.-01.-01) 01/02 09:18:39 Global JobLog: ctime=1\n...\n"
    b"000 (003.000.000) 01/02 09:18:40 Job submitted from host: <127.0.0.1>\n...\n"
    b"035 (010.-01.000) 01/02 09:18:40 Cluster submitted\n...\n"
    b"005 (00012 (1234.017.000) 2027-01-02 09:18:42.555Z Job was held.\n\t\xff\xfe\n...\n"
    b'{\n  "Cluster": 5,\n  "EventTime": "x",\n  "EventTypeNumber": 1,\n  "Proc": 2\n}\n'
    b'{\n  "EventTypeNumber": 8,\n  "Cluster": 77\n}\n'
    b'<c>\n    <a n="Proc"><i>0</i></a>\n    <a n="TriggerEventTypeNumber"><i>4</i></a>\n'
    b'    <a n="EventTypeNumber"><i>28</i></a>\n    <a n="Cluster"><i>6</i></a>\n</c>\n'
)
QUEUE = (
    b"107 1 CreationTimestamp 1\n101 0.0 Job Machine\n"
    b'105 \n101 01.-1 Job Machine\n101 1.0 Job Machine\n103 01.-1 Cmd "a b \xe9\xc3\xa9"\n'
    b'103 1.0 JobStatus 1\n103 1.0 ClaimId "secret"\n106 #note\n'
    b"103 1.0 JobStatus 2\n104 1.0 Rank\n103 2.0 Last 1\n105 \n102 2.0\n106 \n"
    b"105 \n103 1.0 Lost 1\n105 \n103 1.0 Kept 1\n106 \n105 \n103 1.0 Uncommitted 1\n"
)


def events_of(*pieces):
    parser = EventLogParser()
    return [event for piece in pieces for event in parser.feed(piece)]


def changes_of(*pieces):
    parser, merged = QueueLogParser(), {}
    for piece in pieces:
        queue_log.merge(merged, parser.feed(piece))
    return merged


def cuts(data):
    yield from ((data[:at], data[at:]) for at in range(len(data) + 1))
    yield [bytes([byte]) for byte in data]


def test_events_of_all_formats_are_read_at_any_cut():
    expected = [(0, (3, 0)), (12, (1234, 17)), (1, (5, 2)), (28, (6, 0))]
    for pieces in cuts(EVENTS):
        assert events_of(*pieces) == expected


def test_only_committed_records_count_at_any_cut_and_secrets_never_do():
    expected = {
        "0.0": "",
        "01.-1": 'Cmd "a b \udce9é"\n',
        "1.0": "JobStatus 1\nJobStatus 2\nRank\nKept 1\n",
        "2.0": queue_log.Destroyed("Last 1\n"),
    }
    for pieces in cuts(QUEUE):
        assert changes_of(*pieces) == expected


def mangled(data, rng):
    data = bytearray(data)
    for _ in range(rng.randrange(1, 6)):
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(20)] = rng.randbytes(rng.randrange(4))
    return bytes(data)


def test_the_event_after_any_damage_is_read():
    rng = random.Random(1)
    for _ in range(2000):
        found = events_of(mangled(EVENTS, rng), b"009 (042.000.000) 01/02 09:18:40 Aborted.\n")
        assert found[-1] == Event(9, JobId(42, 0))


def test_damage_to_the_queue_log_is_refused_or_read_the_same_at_any_cut():
    def result(*pieces):
        try:
            return changes_of(*pieces)
        except DamagedLogError as error:
            assert "secret" not in str(error)
            return None

    rng = random.Random(2)
    results = []
    for _ in range(2000):
        data, at = mangled(QUEUE, rng), rng.randrange(len(QUEUE))
        results.append(result(data))
        assert result(data[:at], data[at:]) == results[-1]
    assert 0 < results.count(None) < len(results)


def test_an_endless_line_takes_bounded_memory(monkeypatch):
    parser = EventLogParser()
    for _ in range(5):
        assert parser.feed(b"x" * MAX_LINE) == []
    assert parser.feed(b"000 (001.000.000) \n") == [(0, (1, 0))]
    monkeypatch.setattr(queue_log, "MAX_RECORD", 1 << 20)
    with pytest.raises(DamagedLogError, match="longer than 1 MB"):
        changes_of(b"103 1.0 A ", *[b"x" * 300_000] * 4)
