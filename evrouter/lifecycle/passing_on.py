"""A user's edits of an original go on to its copy, unless that would get round its route."""

from collections.abc import Iterator

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, quote
from evrouter.classad.edit import Edit, Values
from evrouter.classad.job import JobId
from evrouter.classad.parsing import is_same
from evrouter.lifecycle import steps
from evrouter.lifecycle.pair import Job, is_sandboxed
from evrouter.lifecycle.states import Paired
from evrouter.routes.inheritance import edited, mark, marks_of
from evrouter.routes.language.statements import Command, flatten

# These go on to another router's copy too, which would otherwise enforce their old values.
_POLICY = ("periodichold", "periodicrelease", "periodicremove")
_INPUT_FILES = (
    "cmd",
    "in",
    "iwd",
    "transferexecutable",
    "transferin",
    "transferinput",
    "x509userproxy",
)
_MOST_AT_ONCE = 1000
_HAS_ITS_OWN = "the copy has been given a value of its own"


def marks_to_adopt(original: Ad, copy: Ad | None) -> str:
    """For a copy that has none: its original counts as unedited so far."""
    return marks_of(original, copy) if copy and attr.INHERITED not in copy else ""


def next_write(job: Job, original: Ad, copy_id: JobId, copy: Ad) -> steps.Write | None:
    edits = list(edits_of(job, original, copy))
    due = [(name, value) for name, value, why_not in edits if not why_not]
    if not due:
        return None
    values: Values = dict(due[:_MOST_AT_ONCE])
    # Made anew, so that no mark of an earlier value stays: an edit may go back to that.
    edited_names, old = {name for name, _, _ in edits}, _marks(job, copy)
    marks = [mark(name, value) for name, value in values.items()]
    for name, value in original.items():
        if name not in values:
            known = copy.get(name) if name in edited_names else value
            marks += [each for each in sorted({mark(name, known), mark(name, None)}) if each in old]
    expect = {name: copy.get(name) for name in values}
    values[attr.INHERITED] = quote("".join(marks))
    edit = Edit(copy_id, values, expect, as_owner=True, best_effort=True)
    return steps.Write(steps.Purpose.PASS_ON_EDITS, edit)


def edits_of(job: Job, original: Ad, copy: Ad) -> Iterator[tuple[str, str, str | None]]:
    """Each attribute that has been edited in the original alone, its value, and why it stays so."""
    marks, settings = _marks(job, copy), job.settings
    for name, value in edited(original, marks) if marks else ():
        key, theirs = name.lower(), copy.get(name)
        if settings.chirp_attributes.match(key) or key in settings.hooks.copied_attributes:
            continue  # these flow from the copy
        is_inherited = (mark(name, theirs) in marks) == (theirs is not None)
        why_not = _why_fixed(job, name, copy)
        if is_same(theirs, value):
            # One command has edited both. A user cannot do that to a second schedd, where it could
            # be a way to make that schedd's value count as inherited.
            if not why_not and settings.destination == settings.source:
                yield name, value, None
        elif why_not or is_inherited:
            yield name, value, why_not
        else:
            yield name, value, _HAS_ITS_OWN


def _marks(job: Job, copy: Ad) -> str:
    return copy.string(attr.INHERITED) or (job.state.marks if isinstance(job.state, Paired) else "")


def _why_fixed(job: Job, name: str, copy: Ad) -> str | None:
    fixed, key, table = copy.string(attr.FIXED_BY_ROUTE), name.lower(), job.context.table
    if fixed is None:
        return None if key in _POLICY else "the stock router or an older evrouter made the copy"
    if key in _INPUT_FILES and is_sandboxed(copy):
        return "the copy's input files have been sent already"
    route = table.route(job.state.route)
    transforms = (*table.pre_route, *([route.transform] if route else ()), *table.post_route)
    # A pattern also stands for attributes that the job did not have when it was routed.
    patterns = (s.pattern for t in transforms for s in flatten(t.body) if isinstance(s, Command))
    if (
        fixed == attr.EVERYTHING
        or f" {key} " in f" {fixed} "
        or any(list(pattern.matches([(name, "")])) for pattern in patterns if pattern)
    ):
        return "a route or a translate hook has a say in it"
    return None
