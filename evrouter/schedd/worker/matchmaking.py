"""Why an idle job does not start: its Requirements against the pool's slots. For commands."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import classad2
import htcondor2

from evrouter.classad import syntax
from evrouter.classad.ad import UNDEFINED, Ad
from evrouter.classad.parsing import canonical, parse
from evrouter.classad.structure import clauses
from evrouter.config.schedds import ScheddSettings
from evrouter.schedd.worker.probes import in_a_fork

_RESOURCES = ("Cpus", "Memory", "Disk", "GPUs")
_MOST_NESTING = 5


def analyse(schedd: ScheddSettings, ad: Ad) -> dict[str, Any]:
    """Raises EvrouterError."""
    return in_a_fork(partial(_analyse, schedd, ad))


def _analyse(schedd: ScheddSettings, ad: Ad) -> dict[str, Any]:
    job = classad2.parseOne(
        ad.long_form().encode(errors="replace").decode(), classad2.ParserType.Old
    )
    slots = htcondor2.Collector(schedd.pool).query(htcondor2.AdTypes.Startd, "DynamicSlot =!= true")
    free = sum(slot.get("State") == "Unclaimed" and job.symmetricMatch(slot) for slot in slots)
    # A partitionable slot advertises what it has left. What matters next is what it has in all.
    for slot in slots:
        totals = ((name, slot.get(f"TotalSlot{name}")) for name in _RESOURCES)
        slot.update({name: total for name, total in totals if total is not None})

    def meeting(clause: str) -> list[Any]:
        test = classad2.ExprTree(clause)
        return [slot for slot in slots if test.simplify(job, slot).eval() in (True, 1)]

    suitable = meeting("MY.Requirements")
    return {
        "slots": len(slots),
        "unmet": [
            canonical(c, long_form=False) for c in _clauses(ad, "Requirements") if not meeting(c)
        ],
        "suitable": len(suitable),
        "willing": sum(job.symmetricMatch(slot) for slot in suitable),
        "free": free,
    }


def _clauses(ad: Ad, name: str, depth: int = 0) -> Iterator[str]:
    """Routes often keep the job's own Requirements under another name."""
    parsed = parse(ad.get(name) or UNDEFINED)
    for clause in clauses(parsed.native) if parsed else ():
        inner = clause.strip().lower().removeprefix("my.")
        if depth < _MOST_NESTING and not syntax.is_literal(ad.get(inner) or UNDEFINED):
            yield from _clauses(ad, inner, depth + 1)
        else:
            yield clause
