"""`EditJobInPlace`: the route changes the job itself, and nothing is claimed or copied."""

import msgspec

from evrouter.ads.ad import UNDEFINED, Ad, quote
from evrouter.ads.edit import EditStage, fits_an_edit
from evrouter.ads.expression import Expression
from evrouter.ads.parsing import canonical
from evrouter.ads.syntax import ATTRIBUTE_NAME
from evrouter.config.hooks import HookType
from evrouter.errors import EvrouterError
from evrouter.pairs import attributes as attr
from evrouter.pairs import steps
from evrouter.pairs.endings import Ending, Outcome
from evrouter.pairs.foreign_values import IMMUTABLE, may_set
from evrouter.pairs.situation import Situation
from evrouter.routes.candidate import why_not_candidate

_REQUIREMENTS = Expression("Requirements")
_UNSET = ("false", UNDEFINED)
EDIT_IS_OVER = EditStage({attr.PENDING_EDIT: UNDEFINED})


def next_step(now: Situation, original: Ad) -> steps.Step:
    if why_not := why_not_candidate(original, now.settings.name):
        return steps.Conclude(Ending(Outcome.NOT_CLAIMED, why_not))
    if now.memory.translated is None and HookType.TRANSLATE in now.hooks.hooks:
        return steps.Translate()
    return steps.EditInPlace()


def difference(before: Ad, after: Ad) -> dict[str, str]:
    """The bindings cannot delete an attribute, so one that has gone becomes undefined."""
    changed = {name: value for name, value in after.items() if before.get(name) != value}
    gone = {name: UNDEFINED for name, value in before.items() if name not in after}
    return {
        name: value
        for name, value in (changed | gone).items()
        if canonical(before.get(name) or UNDEFINED) != value
    }


def changes(original: Ad, edited: Ad, *, from_hook: bool) -> dict[str, str]:
    """What to write. Raises, before anything is written, if some of it cannot be."""
    values = difference(original, edited)
    if from_hook:
        values = {name: value for name, value in values.items() if may_set(name)}
    for name, value in values.items():
        if name.lower() in IMMUTABLE or not ATTRIBUTE_NAME.fullmatch(name):
            raise EvrouterError(f"{name} cannot be changed in place")
        if not fits_an_edit(value):
            raise EvrouterError(f"the new value of {name} has a line break, or is not UTF-8")
    return values


def edit_stages(changes: dict[str, str], original: Ad, router: str) -> list[EditStage]:
    """Several attributes cannot be set in one transaction, so the job first gets a list of them."""
    if len(changes) == 1:
        return [EditStage(changes)]
    # Hexadecimal, because long form cannot write every string inside another.
    journal = {attr.PENDING_EDIT: quote(f"{router}:{msgspec.json.encode(changes).hex()}")}
    return [EditStage(journal), *gate_last(changes, original), EDIT_IS_OVER]


def gate_last(changes: dict[str, str], original: Ad) -> list[EditStage]:
    """Sites hold a job back by its Requirements, which must not let it start half edited."""
    reached = set(_REQUIREMENTS.attributes(original))
    stages = [EditStage({}) for _ in range(3)]
    for name, value in changes.items():
        is_mark = name.lower() in reached and (original.get(name) or "false").lower() in _UNSET
        place = 1 if name.lower() == "requirements" else 2 if is_mark else 0
        stages[place].values[name] = value
    return stages


def pending_edit(ad: Ad, router: str) -> dict[str, str] | None:
    """The owner can forge this, so it must be applied with no more than the owner's rights."""
    author, _, journal = (ad.string(attr.PENDING_EDIT) or "").rpartition(":")
    try:
        changes = msgspec.json.decode(bytes.fromhex(journal), type=dict[str, str])
    except (ValueError, msgspec.DecodeError):
        return None
    return changes if author == router and all(map(canonical, changes.values())) else None
