"""After any compactions, the store equals one that was read from the newest log alone."""

import asyncio
from random import Random

import pytest

from evrouter.queue.log_feed import LogFeed
from evrouter.queue.store import JobStore, Listener
from evrouter.queue.tail import Tail


class Marks(Listener):
    def __init__(self):
        self.jobs = set()

    def reads(self, lines, job):
        return True

    def changed(self, job):
        self.jobs.add(job)

    def left(self, job, last_ad):
        self.jobs.add(job)


def contents(store):
    return {job: dict(store.get(job).items()) for job in store.jobs()}


def change(rng, ads):
    """Makes one, and gives its records."""
    cluster = rng.randrange(1, 40)
    key, name = f"{cluster}.{rng.randrange(1000 * bool(rng.randrange(3)) + 2)}", rng.choice("ABC")
    if ads.get(key, {}) is None:
        return ""
    if key not in ads:
        ads[key], ads[f"0{cluster}.-1"] = {"Id": key}, {"Shared": "1"}
        # A snapshot leaves out what a job has in common with its cluster.
        own = f"103 {key} Id {key}\n103 {key} Shared 1\n"
        return f"103 0{cluster}.-1 Shared 1\n101 {key} Job Machine\n{own}"
    if rng.random() < 0.1:
        ads[key] = None
        return f"102 {key}\n"
    if name in ads[key] and rng.random() < 0.3:
        del ads[key][name]
        return f"104 {key} {name}\n"
    ads[key][name] = str(rng.randrange(10**6))
    return f"103 {key} {name} {ads[key][name]}\n"


@pytest.mark.parametrize("seed", range(5))
async def test_what_only_a_snapshot_shows_is_found_and_nothing_later_is_undone(
    tmp_path, monkeypatch, seed
):
    monkeypatch.setattr("evrouter.queue.log_feed.CHUNK", 200)
    rng, ads, path = Random(seed), {}, tmp_path / "job_queue.log"
    path.write_text("107 1 CreationTimestamp 5\n")
    feed, marks = LogFeed(Tail(path), JobStore()), Marks()
    assert await feed.read(marks)

    def log(count):
        with path.open("a") as file:
            file.writelines(f"105 \n{change(rng, ads)}106 \n" for _ in range(count))

    for sequence in range(2, 6):
        log(200)
        await feed.read(marks)
        before = contents(feed.store)
        marks.jobs.clear()
        for _ in range(30):
            change(rng, ads)  # never logged
        snapshot = [
            f"101 {key} Job Machine\n" + "".join(f"103 {key} {n} {v}\n" for n, v in ad.items())
            for key, ad in rng.sample(list(ads.items()), len(ads))
            if ad is not None
        ]
        (tmp_path / "new").write_text(f"107 {sequence} CreationTimestamp 5\n" + "".join(snapshot))
        (tmp_path / "new").replace(path)
        for _ in range(10):
            log(rng.randrange(8))
            assert not await feed.read(marks), "the store was replaced"
        while len(asyncio.all_tasks()) > 1:
            await asyncio.sleep(0.001)
        alone = LogFeed(Tail(path), JobStore())
        await alone.read(Listener())
        alone.close()
        after = contents(feed.store)
        assert after == contents(alone.store)
        assert {job for job in {*before, *after} if before.get(job) != after.get(job)} <= marks.jobs
    feed.close()
