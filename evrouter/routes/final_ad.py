"""What is written for a route's result: a copy to submit, or an edit of the job itself."""

import hashlib
import secrets
from typing import NamedTuple

from evrouter.classad import attributes as attr
from evrouter.classad.ad import UNDEFINED, Ad, encode, quote
from evrouter.classad.edit import Edit, Values, unchanged
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.job import JobId, Status, owner_of, status_of
from evrouter.classad.parsing import canonical, excerpt, is_same
from evrouter.config.hooks import HookType
from evrouter.config.macro_functions import split_list
from evrouter.config.settings import Settings
from evrouter.errors import EvrouterError
from evrouter.routes.configuration import Context
from evrouter.routes.inheritance import fixed_by_route, marks_of
from evrouter.routes.language.interpreter import Change
from evrouter.routes.rewrite import routed_ad
from evrouter.routes.route import Route

_SPOOLING = {"JobStatus": "5", "HoldReason": '"Spooling input data files"', "HoldReasonCode": "16"}
_ORIGINALS_OWN = (
    attr.CLAIMANT,
    attr.FINALIZED,
    attr.FAILURES,
    attr.RERUNS,
    attr.RETRY_AFTER,
    attr.REASON,
    attr.TAKEN_BACK_FROM,
    attr.TAKEN_BACK_AT,
)


class Translation(NamedTuple):
    given: Ad  # to the translate hook
    printed: Ad
    routing_id: str | None = None  # where it does not follow from the original


class Copy(NamedTuple):
    routed: Ad  # as the route left it
    ad: Ad  # as it is submitted
    sandboxed: bool
    shared_proxy: str | None
    tokens: list[str]  # the files


class InPlace(NamedTuple):
    routed: Ad
    edit: Edit


class Failure(NamedTuple):
    reason: str


def new_copy(
    job: JobId,
    original: Ad,
    route: Route,
    translation: Translation | None,
    context: Context,
    changes: list[Change] | None,
) -> Copy:
    """Raises EvrouterError."""
    settings, table, evaluator, now = context
    sandboxed = evaluator.holds(route.should_be_sandboxed, original)
    given = translation.printed if translation else before_claim(original)
    source = translation.given if translation else original
    touched = set(table.names_read_to_choose(route, source))
    touched.update(map(str.lower, difference(source, given)) if translation else ())
    routed = routed_ad(
        table, route, job, given, evaluator, sandboxed=sandboxed, trace=changes, touched=touched
    )
    if why := forged_owner(original, routed):
        raise EvrouterError(why)
    ad = routed.with_values(_SPOOLING if sandboxed else {})
    if settings.destination != settings.source:
        ad.discard(*attr.ABOUT_OTHER_JOBS)
    ad.discard(*attr.SCHEDD_OWNED, *_ORIGINALS_OWN, attr.PENDING_EDIT, attr.INCOMPLETE)
    ad["Owner"] = quote(owner_of(original))
    ad["QDate"] = ad["EnteredCurrentStatus"] = str(int(now))
    if status_of(ad) != Status.HELD:
        ad["JobStatus"] = str(Status.IDLE)
    ad[attr.ROUTING_ID] = quote((translation and translation.routing_id) or routing_id(original))
    has_cleanup = HookType.CLEANUP in settings.hooks.of_job(original, evaluator).hooks
    ad[attr.LEAVE_IN_QUEUE] = attr.UNTIL_CLEANED_UP if has_cleanup else attr.UNTIL_FINALIZED
    if tokens := _token_files(original, route, context):
        listed = ad.string("TransferInput")
        ad["TransferInput"] = quote(",".join([*tokens, listed] if listed else tokens))
    ad[attr.INHERITED] = quote(marks_of(source, ad))
    ad[attr.FIXED_BY_ROUTE] = quote(fixed_by_route(frozenset(touched)))
    if (size := ad.size) > settings.max_ad_bytes:
        raise EvrouterError(f"the copy's ad has {size} bytes, past EVROUTER_MAX_AD_SIZE")
    return Copy(routed, ad, sandboxed, _shared_proxy(original, route, evaluator, sandboxed), tokens)


def edited_job(
    job: JobId,
    original: Ad,
    route: Route,
    translation: Translation | None,
    context: Context,
    changes: list[Change] | None,
) -> InPlace:
    """Raises EvrouterError. Only what differs is written, so a user's edit meanwhile stays."""
    before, given = (
        (translation.given, translation.printed) if translation else (original, original)
    )
    after = routed_ad(
        context.table, route, job, given, context.evaluator, in_place=True, trace=changes
    )
    if why := forged_owner(before, after):
        raise EvrouterError(why)
    values = difference(before, after)
    if translation:
        values = {name: value for name, value in values.items() if attr.user_may_set(name)}
        values |= {attr.EDITED_BY: quote(route.name)} if route.edit_once else {}
    if fixed := [name for name in values if name.lower() in attr.IMMUTABLE]:
        raise EvrouterError(f"{fixed[0]} cannot be changed in place")
    edit = Edit(job, values, unchanged(original, *values), as_owner=translation is not None)
    return InPlace(after, edit)


def undoes_an_edit(edit: Edit, given: Ad) -> bool:
    """Whether it would overwrite a value that has changed since a translate hook got the job."""
    return not all(
        is_same(edit.expect[name], given.get(name)) or is_same(edit.expect[name], value)
        for name, value in edit.values.items()
    )


def difference(before: Ad, after: Ad) -> Values:
    known = before.entries.get
    values: Values = {
        entry[0]: entry[1]
        for key, entry in after.entries.items()
        if (old := known(key)) is not entry
        and (old is None or entry[1] not in (old[1], canonical(old[1])))
    }
    # A job cannot lose an attribute of its cluster: the schedd makes it undefined instead.
    gone = (before.entries[key] for key in sorted(before.entries.keys() - after.entries.keys()))
    return values | {name: None for name, value in gone if value != UNDEFINED}


def forged_owner(given: Ad, made: Ad) -> str | None:
    """The reason to refuse what a route or a hook has made, if it names another owner."""
    for name in ("Owner", "User"):
        if made.is_defined(name) and made.get(name) != given.get(name):
            return f"it sets {name} to {excerpt(made.get(name) or '')}, and a job keeps its owner"
    return None


def routing_id(original: Ad) -> str:
    """The same for every try at one copy, and new for the job's next copy."""
    identity = f"{original.get('GlobalJobId')} {original.get(attr.ROUTED_TO)}"
    return hashlib.sha256(encode(identity)).hexdigest()[:24]


def fresh_routing_id() -> str:
    """For a translate that gets a cleanup: what was booked under an earlier id has been freed."""
    return secrets.token_hex(12)


def before_claim(original: Ad) -> Ad:
    """Routes and translate hooks see the job without the claim, as under the stock router."""
    ad = original.copy()
    ad.discard(attr.MANAGED, attr.MANAGER, attr.CLAIMANT)
    return ad


def submitter(original: Ad, account: str, settings: Settings) -> str:
    """Whom the copy is submitted for. A second schedd adds its own domain to a bare name."""
    owner, user = owner_of(original), original.string("User")
    if user is None:
        return owner
    # A user of another domain must not become a local namesake, unless they run as that account.
    is_local = account == owner or user == f"{owner}@{settings.uid_domain}"
    return owner if is_local and settings.destination != settings.source else user


def _shared_proxy(original: Ad, route: Route, evaluator: Evaluator, sandboxed: bool) -> str | None:
    if not evaluator.holds(route.use_shared_proxy, original):
        return None
    path = route.shared_proxy and evaluator.scalar(route.shared_proxy, original)
    if not isinstance(path, str):
        raise EvrouterError("UseSharedX509UserProxy holds, but SharedX509UserProxy is no path")
    if not sandboxed:
        raise EvrouterError("UseSharedX509UserProxy holds, but JobShouldBeSandboxed does not")
    return path


def _token_files(original: Ad, route: Route, context: Context) -> list[str]:
    names = context.settings.default_tokens
    if route.send_idtokens is not None:
        value = context.evaluator.scalar(route.send_idtokens, original)
        if not isinstance(value, str) and route.send_idtokens.text.lower() != "undefined":
            raise EvrouterError("SendIDTokens is not a string")
        names = tuple(split_list(value if isinstance(value, str) else None))
    sound, broken = context.settings.tokens
    paths = {token.name.lower(): str(token.path) for token in sound}
    if unknown := [name for name in names if name.lower() not in paths]:
        if finding := broken.get(unknown[0].lower()):
            raise EvrouterError(f"it needs the token {unknown[0]}: {finding.message}")
        raise EvrouterError(f"JOB_ROUTER_CREATE_IDTOKEN_NAMES does not list {unknown[0]}")
    return [paths[name.lower()] for name in names]
