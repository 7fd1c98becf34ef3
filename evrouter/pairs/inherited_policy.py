"""A copy inherits its original's periodic expressions, so a user's edit must reach both."""

from evrouter.ads.ad import UNDEFINED, Ad
from evrouter.ads.edit import Values
from evrouter.ads.parsing import canonical

_NAMES = ("PeriodicHold", "PeriodicRelease", "PeriodicRemove")
_NO_RELEASE = (("PeriodicRelease", UNDEFINED),)

# Each expression's name, and the original's value when the copy was last given it.
Inherited = tuple[tuple[str, str | None], ...]


def inherited_from(original: Ad) -> Inherited:
    found = tuple((name, value) for name in _NAMES if (value := original.get(name)))
    # A hold or a removal that is added later works on the original, but a release needs the copy.
    return found if "PeriodicRelease" in original else found + _NO_RELEASE


def edits_to_pass_on(inherited: Inherited, original: Ad, copy: Ad) -> Values:
    """An expression that a route or the copy's schedd has changed is left as it is."""
    return {
        name: new
        for name, old in inherited
        if (new := original.get(name) or UNDEFINED) != old
        and canonical(copy.get(name) or UNDEFINED) == canonical(old or UNDEFINED)
    }
