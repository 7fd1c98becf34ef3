"""Edits in place are taken back from the latest, and merging old ones loses no value."""

import random

from evrouter.classad.ad import Ad
from evrouter.classad.job import JobId
from evrouter.lifecycle.undo import Left, PastEdit, shortened, undo

JOB = JobId(1, 0)


def edit(number, before, after, version=1):
    return PastEdit(number, "r", version, 100 * number, before, after)


def idle(**values):
    return Ad.of({"JobStatus": "1", **values})


def test_an_edit_that_a_crash_prevented_is_passed_over():
    edits = [edit(1, {"X": "0"}, {"X": "1"}), edit(2, {"X": "1"}, {"X": "2"})]
    assert undo(JOB, idle(X="1"), edits).edit.values == {"X": "0"}


def test_a_job_that_can_be_taken_back_only_in_part_says_so():
    edits = [edit(1, {"X": "0"}, {"X": "1"}), edit(2, {"X": "7"}, {"X": "8"})]
    result = undo(JOB, idle(X="8"), edits)
    assert (result.edit.values, result.rest) == ({"X": "7"}, Left.CHANGED)
    assert undo(JOB, idle(X="8", JobCurrentStartDate="150"), edits).rest is Left.STARTED
    assert undo(JOB, idle(X="8", JobCurrentStartDate="250"), edits) is Left.STARTED


def test_merged_edits_lead_back_to_the_first_values():
    for seed in range(200):
        rng, first = random.Random(seed), {"A": "0", "B": None, "C": '"x"'}
        now, edits = dict(first), []
        for number in range(1, 40):
            after = {name: rng.choice([None, str(number)]) for name in rng.sample("ABC", 2)}
            edits.append(edit(number, {name: now[name] for name in after}, after, number // 15))
            now |= after
        kept = shortened(edits, 5)
        result = undo(JOB, idle(**{name: value for name, value in now.items() if value}), kept)
        assert (len(kept), now | result.edit.values, result.rest) == (5, first, None), seed
