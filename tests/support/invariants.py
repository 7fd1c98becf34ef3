"""The promises of docs/guarantees.md, checked against what the schedds themselves recorded.

Every version of `job_queue.log` is replayed, so a breach that lasted a moment is found too.
"""

import re
from collections import ChainMap, Counter, defaultdict
from pathlib import Path

# Keeps the logs that a restart or a compaction would delete.
KEEP_QUEUE_LOGS = "MAX_JOB_QUEUE_LOG_ROTATIONS = 1000\n"

_WATCHED = {"JobStatus", "RoutedFromJobId", "RouteName", "RoutedBy", "Owner", "Managed"}
_RECORD = re.compile(r"(10[1-7]) ?(\S*) ?(\S*) ?(.*)")


class Replay:
    """The queue after each transaction, with the copies that are live in it."""

    def __init__(self, pool):
        self.ads = defaultdict(dict)
        self.live = {}  # copy -> (original, route)
        self.most_of_one_original = Counter()
        self.most_on_route = Counter()
        self.owners = {}
        self.copies = {}  # copy -> original, for all there ever were
        self.unclaimed = set()
        self._by_original, self._by_route = Counter(), Counter()
        spool = pool.dir / "spool"
        old = sorted(spool.glob("job_queue.log.[0-9]*"), key=lambda path: int(path.suffix[1:]))
        for path in [*old, spool / "job_queue.log"]:
            self._replay(path)

    def _replay(self, path):
        touched, pending = set(self.ads), None
        self.ads.clear()
        snapshot = True  # a file starts with the whole queue, outside any transaction
        for line in path.read_text(errors="replace").split("\n")[:-1]:
            record = _RECORD.match(line)
            if record is None:
                continue
            operation, key, name, value = record.groups()
            if operation == "105":
                self._look(touched)
                pending, snapshot = [], False
            elif operation == "106":
                for each in pending or ():
                    self._apply(touched, *each)
                pending = None
            elif operation in ("101", "102") or name in _WATCHED:
                if pending is None:
                    self._apply(touched, operation, key, name, value)
                else:
                    pending.append((operation, key, name, value))
            if pending is None and not snapshot:
                self._look(touched)
        self._look(touched)

    def _apply(self, touched, operation, key, name, value):
        key = key.lstrip("0")
        if operation == "102":
            self.ads.pop(key, None)
        else:
            self.ads[key][name] = value.strip('"')
        touched.add(key)

    def _ad(self, key):
        cluster = f"{key.partition('.')[0]}.-1"
        return ChainMap(self.ads[key], self.ads.get(cluster, {})) if key in self.ads else {}

    def _look(self, touched):
        jobs = [key for key in touched if "-" not in key]
        touched.clear()
        for key in jobs:
            if place := self.live.pop(key, None):
                self._by_original[place[0]] -= 1
                self._by_route[place[1]] -= 1
        for key in jobs:
            ad = self._ad(key)
            self.owners[key] = ad.get("Owner") or self.owners.get(key)
            if "RoutedBy" in ad and ad.get("JobStatus") not in ("3", "4"):
                original, route = self.live[key] = ad["RoutedFromJobId"], ad["RouteName"]
                self.copies[key] = original
                self._by_original[original] += 1
                self._by_route[route] += 1
                most = self.most_of_one_original
                most[original] = max(most[original], self._by_original[original])
                self.most_on_route[route] = max(self.most_on_route[route], self._by_route[route])
        for key in jobs:
            original = self.live[key][0] if key in self.live else key
            ad = self._ad(original)
            if self._by_original[original] and ad and ad.get("Managed") != "External":
                self.unclaimed.add(original)


def most_at_once(pool):
    """For each route, the most live copies that it ever had."""
    return dict(Replay(pool).most_on_route)


def violations(pool, *, destination=None, limits=None, runs=None, rerun_allowed=()):
    """Call when the pools have settled. Returns a line for each broken promise.

    `runs` is a file in which each job wrote its original's id as it finished its work.
    """
    destination = destination or pool
    source = Replay(pool)
    copies = source if destination is pool else Replay(destination)
    found = [
        f"1: {job} had {n} live copies" for job, n in copies.most_of_one_original.items() if n > 1
    ]
    if destination is pool:
        found += [f"1: {job} could start here while it had a copy" for job in source.unclaimed]
    found += _claims(pool, destination, copies)
    found += _results(pool, destination, runs, set(rerun_allowed))
    found += _user_logs(pool)
    found += [
        f"5: route {route} had {copies.most_on_route[route]} jobs"
        for route, limit in (limits or {}).items()
        if copies.most_on_route[route] > limit
    ]
    found += [
        f"6: copy {copy} of {original} belongs to {copies.owners[copy]}"
        for copy, original in copies.copies.items()
        if copies.owners[copy] != source.owners.get(original)
    ]
    return found


def _table(pool, tool, constraint, *names):
    everyone = ["-allusers"] if tool == "condor_q" else []
    text = pool.run(
        tool, *everyone, "-constraint", constraint, "-af:jt", *names, check=False
    ).stdout
    rows = (re.split(r"[\t ]", line, maxsplit=len(names)) for line in text.splitlines())
    return {row[0]: row[1:] for row in rows}


def _all_jobs(pool, constraint, *names):
    queued = _table(pool, "condor_q", constraint, *names)
    return _table(pool, "condor_history", constraint, *names) | queued


def _claims(pool, destination, copies):
    claimed = _table(pool, "condor_q", 'Managed == "External"', "JobStatus").keys()
    kept = _table(destination, "condor_q", "JobStatus == 4 && LeaveJobInQueue", "RoutedFromJobId")
    with_copy = {original for original, _ in copies.live.values()}
    with_copy |= {original for [original] in kept.values() if original != "undefined"}
    return [f"2: {job} is claimed and has no copy" for job in claimed - with_copy] + [
        f"2: {job} has a copy and is not claimed" for job in with_copy - claimed
    ]


def _results(pool, destination, runs, rerun_allowed):
    originals = _all_jobs(pool, "RoutedBy is undefined", "JobStatus", "ExitCode", "RoutedToJobId")
    done = _all_jobs(
        destination, "RoutedBy isnt undefined && JobStatus == 4", "RoutedFromJobId", "ExitCode"
    )
    found = []
    for copy, (original, code) in done.items():
        status, its_code, its_copy = originals.get(original, ("gone", "", ""))
        if status not in ("3", "5") and (status, its_code, its_copy) != ("4", code, copy):
            found.append(f"3: the result of {copy} did not reach {original}")
    for original, (status, _, copy) in originals.items():
        if (
            status == "4"
            and copy != "undefined"
            and copy not in done
            and original not in rerun_allowed
        ):
            found.append(f"3: {original} is complete, and its copy {copy} is not")
    counts = Counter(runs.read_text().split() if runs and runs.exists() else ())
    return found + [
        f"3: {job} ran {n} times" for job, n in counts.items() if n > 1 and job not in rerun_allowed
    ]


def _user_logs(pool):
    ended = _table(pool, "condor_history", "UserLog isnt undefined", "UserLog")
    finals = Counter()
    for path in {path for [path] in ended.values()}:
        if Path(path).is_file():
            text = Path(path).read_text(errors="replace")
            for cluster, proc in re.findall(r"(?m)^00[59] \((\d+)\.(\d+)\.", text):
                finals[f"{int(cluster)}.{int(proc)}"] += 1
    return [
        f"4: {job} has {finals[job]} final events"
        for job, [path] in ended.items()
        if Path(path).is_absolute() and finals[job] != 1
    ]
