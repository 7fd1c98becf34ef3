"""Make the ad of a new copy: what goes into a route, and what is submitted of what comes out."""

import hashlib

from evrouter.ads.ad import Ad, quote
from evrouter.ads.encoding import encode
from evrouter.ads.job import Status
from evrouter.config.hooks import HookType
from evrouter.config.macro_functions import split_list
from evrouter.config.settings import Settings
from evrouter.errors import EvrouterError
from evrouter.pairs import attributes as attr
from evrouter.pairs.foreign_values import forged_owner
from evrouter.pairs.pair import owner_of, status_of
from evrouter.pairs.situation import hooks_of
from evrouter.routes.route import Route, holds

# What a schedd sets for itself. In a copy these would be refused, or be about the original.
_SCHEDD_OWNED = """
    ClusterId ProcId User OsUser GlobalJobId ServerTime TotalSubmitProcs JobPreparingTasks JobSetId
    InitialJobStatus JobFinishedHookDone JobAbortEventLogged JobMaterializeDigestFile
    JobMaterializeItemsFile JobMaterializeItemCount JobMaterializeLimit JobMaterializeMaxIdle
    JobMaterializeNextProcId JobMaterializeNextRow JobMaterializePaused JobMaterializePauseReason
    JobMaterializeStepSize JobMaterializeDate JobMaterializeConstraint x509UserProxySubject
    x509UserProxyExpiration x509UserProxyEmail x509UserProxyVOName x509UserProxyFirstFQAN
    x509UserProxyFQAN AuthTokenSubject AuthTokenIssuer AuthTokenGroups AuthTokenScopes AuthTokenId
    AuthTokenProject
""".split()  # noqa: SIM905
# In another schedd the same ids are other people's jobs, and these would tie the copy to them.
_ABOUT_OTHER_JOBS = ("DAGManJobId", "OtherJobRemoveRequirements")
_SPOOLING = {"JobStatus": "5", "HoldReason": '"Spooling input data files"', "HoldReasonCode": "16"}
_ORIGINALS_OWN = (attr.CLAIMANT, attr.FINALIZED, attr.FAILURES, attr.RETRY_AFTER, attr.REASON)


class RouteSettingError(EvrouterError):
    """A route's setting cannot be applied to this job."""


def routing_id(original: Ad) -> str:
    """The same for every try at one copy, and new for the job's next copy."""
    identity = f"{original.get('GlobalJobId')} {original.get(attr.ROUTED_TO)}"
    return hashlib.sha256(encode(identity)).hexdigest()[:24]


def before_claim(original: Ad) -> Ad:
    """Routes and translate hooks see the job without the claim, as under the stock router."""
    ad = original.copy()
    ad.discard(attr.MANAGED, attr.MANAGER, attr.CLAIMANT)
    return ad


def complete_for_submit(
    ad: Ad, original: Ad, route: Route, settings: Settings, now: float, *, sandboxed: bool
) -> None:
    if why := forged_owner(original, ad):
        raise RouteSettingError(why)
    if settings.destination is not settings.source:
        ad.discard(*_ABOUT_OTHER_JOBS)
    ad.discard(*_SCHEDD_OWNED, *_ORIGINALS_OWN, attr.PENDING_EDIT, attr.INCOMPLETE)
    ad["Owner"] = quote(owner_of(original))
    ad["QDate"] = ad["EnteredCurrentStatus"] = str(int(now))
    if status_of(ad) != Status.HELD:
        ad["JobStatus"] = str(Status.IDLE)
    if sandboxed:
        for name, value in _SPOOLING.items():
            ad[name] = value
    ad[attr.ROUTING_ID] = quote(routing_id(original))
    has_cleanup = HookType.CLEANUP in hooks_of(original, settings).hooks
    ad[attr.LEAVE_IN_QUEUE] = attr.UNTIL_CLEANED_UP if has_cleanup else attr.UNTIL_FINALIZED
    if tokens := _token_files(original, route, settings):
        listed = ad.string("TransferInput")
        ad["TransferInput"] = quote(",".join([*tokens, listed] if listed else tokens))


def submitter(original: Ad, account: str, settings: Settings) -> str:
    """Whom the copy is submitted for. A second schedd adds its own domain to a bare name."""
    owner, user = owner_of(original), original.string("User")
    if user is None:
        return owner
    # A user of another domain must not become a local namesake, unless they run as that account.
    is_local = account == owner or user == f"{owner}@{settings.uid_domain}"
    return owner if is_local and settings.destination is not settings.source else user


def shared_proxy_path(original: Ad, route: Route, *, sandboxed: bool) -> str | None:
    if not holds(route.use_shared_proxy, original):
        return None
    path = route.shared_proxy and route.shared_proxy.evaluate(original)
    if not isinstance(path, str):
        raise RouteSettingError("UseSharedX509UserProxy holds, but SharedX509UserProxy is no path")
    if not sandboxed:
        raise RouteSettingError("UseSharedX509UserProxy holds, but JobShouldBeSandboxed does not")
    return path


def _token_files(original: Ad, route: Route, settings: Settings) -> list[str]:
    names = settings.default_tokens
    if route.send_idtokens is not None:
        value = route.send_idtokens.evaluate(original)
        if not isinstance(value, str) and route.send_idtokens.text.lower() != "undefined":
            raise RouteSettingError("SendIDTokens is not a string")
        names = tuple(split_list(value if isinstance(value, str) else None))
    paths = {token.name.lower(): str(token.path) for token in settings.tokens}
    if unknown := [name for name in names if name.lower() not in paths]:
        raise RouteSettingError(f"JOB_ROUTER_CREATE_IDTOKEN_NAMES does not list {unknown[0]}")
    return [paths[name.lower()] for name in names]
