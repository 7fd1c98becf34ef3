"""The packed store gives what plain chained dictionaries would."""

import random

from evrouter.classad.job import JobId
from evrouter.queue.store import JobStore, Listener


def test_random_changes_agree_with_a_plain_model():
    rng = random.Random(3)
    store, cluster = JobStore(), {"a": "0", "b": '"x y"'}
    store.update_cluster(1, 'A 0\nb "x y"\n')
    models = [dict(cluster) for _ in range(3)]
    for number in range(3000):
        proc, name = rng.randrange(3), rng.choice("aAbBcC")
        if rng.random() < 0.3:
            store.update(JobId(1, proc), f"{name}\n")
            models[proc].pop(name.lower(), None)
        else:
            store.update(JobId(1, proc), f"{name} {number} + 1\n")
            models[proc][name.lower()] = f"{number} + 1"
        ad = store.get(JobId(1, proc))
        assert {name.lower(): value for name, value in ad.items()} == models[proc]
        assert all(store.has(JobId(1, proc), name) for name in models[proc])


def test_an_ad_that_was_handed_out_is_the_callers_own():
    store = JobStore()
    store.update_cluster(1, "A 1\n")
    store.update(JobId(1, 0), "")
    store.get(JobId(1, 0))["A"] = "2"
    assert store.get(JobId(1, 0)).get("A") == "1"


def test_a_cluster_outlasts_its_jobs_until_it_is_removed():
    store = JobStore()
    store.update_cluster(1, "A 1\n")
    store.update(JobId(1, 0), "")
    store.remove(JobId(1, 0), Listener())
    store.update(JobId(1, 1), "")
    assert list(store.jobs()) == [(1, 1)]
    assert store.get(JobId(1, 1)).get("A") == "1"
    store.remove_cluster(1)
    assert store.get(JobId(1, 1)) is None
