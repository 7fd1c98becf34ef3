"""`EditJobInPlace`: the route changes the job itself, and nothing is claimed or copied."""

from evrouter.ads.ad import UNDEFINED, Ad
from evrouter.ads.edit import Edit, Values
from evrouter.ads.job import JobId
from evrouter.ads.parsing import canonical
from evrouter.config.hooks import HookType
from evrouter.errors import EvrouterError
from evrouter.pairs import steps
from evrouter.pairs.claiming import unchanged
from evrouter.pairs.endings import Ending, Outcome
from evrouter.pairs.foreign_values import IMMUTABLE, forged_owner, may_set
from evrouter.pairs.situation import Situation
from evrouter.routes.candidate import why_not_candidate


def next_step(now: Situation, original: Ad) -> steps.Step:
    if why_not := why_not_candidate(original, now.settings.name):
        return steps.Conclude(Ending(Outcome.NOT_CLAIMED, why_not))
    if now.memory.translated is None and HookType.TRANSLATE in now.hooks.hooks:
        return steps.Translate()
    return steps.EditInPlace()


def difference(before: Ad, after: Ad) -> Values:
    values: Values = {
        name: value
        for name, value in after.items()
        if (old := before.get(name)) != value and (old is None or canonical(old) != value)
    }
    # A job cannot lose an attribute of its cluster: the schedd makes it undefined instead.
    gone = (name for name, value in before.items() if name not in after and value != UNDEFINED)
    return values | dict.fromkeys(gone)


def edit_for(job: JobId, current: Ad, before: Ad, after: Ad, *, from_hook: bool) -> Edit:
    """`before` is the job as the hook or the route saw it. Raises if no schedd would take this."""
    if why := forged_owner(before, after):
        raise EvrouterError(why)
    values = difference(before, after)
    if from_hook:
        values = {name: value for name, value in values.items() if may_set(name)}
    if fixed := [name for name in values if name.lower() in IMMUTABLE]:
        raise EvrouterError(f"{fixed[0]} cannot be changed in place")
    return Edit(job, values, unchanged(current, *values), as_owner=from_hook)
