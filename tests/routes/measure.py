"""Print what matching and rewriting one job cost: `python -m tests.routes.measure`."""

import itertools
import timeit
from collections.abc import Callable

from evrouter.ads.ad import Ad
from evrouter.ads.long_form import parse_long_form
from evrouter.routes.rewrite import routed_ad
from evrouter.routes.table import build_table
from tests.routes.support import JOB, JOB_ID, one_route

ROUTE = """REQUIREMENTS Owner == "user1" && RequestDisk > 1
SET Site "north"
EVALSET RequestMemory RequestMemory * 2
COPY Requirements OldRequirements
SET Requirements ($(MY.Requirements)) && TARGET.Machine == "n1"
"""
CALLS = 5000


def report(title: str, work: Callable[[], object]) -> None:
    best = min(timeit.repeat(work, number=CALLS, repeat=5))
    print(f"{title}: {best / CALLS * 1e6:.1f} us")


def main() -> None:
    text = JOB + "".join(f"Filler{number} = {number}\n" for number in range(81))
    ad, table, serial = parse_long_form(text), build_table(one_route(ROUTE)), itertools.count()

    def unseen() -> Ad:
        ad["DiskUsage"] = ad["RequestMemory"] = str(next(serial))
        return ad

    def rewrite(job: Ad) -> Ad:
        return routed_ad(table, table.routes[0], JOB_ID, job, in_place=False, sandboxed=False)

    report("match, values seen before", lambda: table.matching(ad))
    report("match, new values", lambda: table.matching(unseen()))
    report("rewrite, values seen before", lambda: rewrite(ad))
    report("rewrite, new values", lambda: rewrite(unseen()))
    report("parse long form, lines seen before", lambda: parse_long_form(text))


if __name__ == "__main__":
    main()
