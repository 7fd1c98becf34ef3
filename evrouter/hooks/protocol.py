"""What each hook reads, and what its exit code and output mean."""

import contextlib
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import NamedTuple

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, decode, encode
from evrouter.classad.edit import Edit, Values
from evrouter.classad.job import JobId, Status, status_of
from evrouter.config.hooks import Hook, HookType
from evrouter.errors import CallError, EvrouterError
from evrouter.lifecycle.states import Ending, Outcome
from evrouter.routes.final_ad import Failure, Translation, forged_owner
from evrouter.routes.route import Route
from evrouter.workers.program import Fault, ProgramEnd

EXIT_TRY_AGAIN = 75  # EX_TEMPFAIL
EXIT_REFUSE = 77  # EX_NOPERM
# What a shell exits with when it cannot run a command. No hook means these.
_BROKEN = {126: "a command in it cannot be executed", 127: "a command in it was not found"}
SEPARATOR = "\n------\n"
_ASSIGNMENT = re.compile(r"^[ \t]*\w+[ \t]*=.*", re.MULTILINE)


class HookResult(NamedTuple):
    end: ProgramEnd
    printed: Ad  # after a failure, only a translate hook's is kept, for its cleanup


def translate_input(route: Route, original: Ad) -> bytes:
    return encode(route.description() + SEPARATOR + original.long_form())


def finalize_input(original: Ad, copy: Ad) -> bytes:
    return encode(as_completed(original).long_form() + SEPARATOR + copy.long_form())


def copy_input(copy: Ad) -> bytes:
    """For the update and cleanup hooks."""
    return encode(copy.long_form())


def as_completed(original: Ad) -> Ad:
    """Finalize hooks expect a completed original, but users must not see one before it is whole."""
    return original.with_values({"JobStatus": str(Status.COMPLETED)})


async def read_output(
    hook: HookType, end: ProgramEnd, parse: Callable[[str], Awaitable[Ad]]
) -> HookResult:
    result = await _judge(hook, end, parse)
    if result.end.fault and hook is HookType.TRANSLATE:
        lines = _ASSIGNMENT.findall(decode(end.stdout).rpartition(SEPARATOR)[2])
        with contextlib.suppress(EvrouterError):
            return result._replace(printed=await parse("\n".join(lines)))
    return result


async def _judge(
    hook: HookType, end: ProgramEnd, parse: Callable[[str], Awaitable[Ad]]
) -> HookResult:
    """A failure's detail names the hook's likely mistake."""
    if end.exit_code in _BROKEN:
        return HookResult(replace(end, detail=f"{end.detail} ({_BROKEN[end.exit_code]})"), Ad())
    if end.fault or hook is HookType.CLEANUP:
        return HookResult(end, Ad())
    text = decode(end.stdout)
    try:
        printed = await parse(text)
        if hook is not HookType.TRANSLATE or "JobUniverse" in printed:
            return HookResult(end, printed)
        what = "an ad with no JobUniverse" if printed else "no ad"
        mistake = f"{what}. It must print the whole ad, not only its changes"
    except CallError as error:
        detail = f"printed what could not be read: {error}"
        return HookResult(replace(end, fault=Fault.OUTPUT, detail=detail, exit_code=None), Ad())
    except EvrouterError as error:
        advice = "Messages belong on standard error"
        if SEPARATOR in text:
            advice = "It must leave out the line of dashes, and all before it"
        mistake = f"no valid ad: {error}. {advice}"
    return HookResult(replace(end, fault=Fault.OUTPUT, detail=f"printed {mistake}"), Ad())


def is_refusal(hook: HookType, end: ProgramEnd) -> bool:
    """The hook has worked, and its answer is no."""
    return hook is HookType.TRANSLATE and end.exit_code == EXIT_REFUSE


def is_retried(hook: HookType, end: ProgramEnd) -> bool:
    if end.fault is None or is_refusal(hook, end):
        return False
    if hook is HookType.FINALIZE:
        # Existing hooks exit with an error on purpose, to have the job routed again.
        return end.exit_code in (None, EXIT_TRY_AGAIN, *_BROKEN)
    return True


def after_translate(hook: Hook, given: Ad, result: HookResult) -> Translation | Ending:
    end, printed = result
    if is_refusal(hook.type, end):
        return Ending(Outcome.REFUSED, end.last_error_line or f"{hook.setting} refused it")
    if end.fault:
        return Ending(Outcome.TRANSLATE_FAILED, f"{hook.setting} {end}")
    if why := forged_owner(given, printed):
        return Ending(Outcome.TRANSLATE_FAILED, f"{hook.setting}: {why}")
    return Translation(given, printed.with_values(_identity(given)))


def left_by_translate(given: Ad, result: HookResult) -> Ad:
    """What cleanup reads if there is no copy. A failed hook may have printed only part of an ad."""
    ad = given.with_values(dict(result.printed.items())) if result.end.fault else result.printed
    return ad.with_values(_identity(given))


def has_left_something(given: Ad, result: HookResult) -> bool:
    return any(given.get(name) != value for name, value in result.printed.items())


def after_finalize(
    hook: Hook, original: Ad, result: HookResult, max_reruns: int
) -> dict[str, str] | Failure | Ending:
    """The changes to the original, or why it is held with its result, or why it runs again."""
    end, printed = result
    if is_retried(hook.type, end):
        return Failure(f"{hook.setting} {end}")
    if end.fault and (reruns := original.integer(attr.RERUNS) or 0) >= max_reruns:
        why = f"it has had the job run again {reruns} times (EVROUTER_MAX_RERUNS)"
        return Failure(f"{hook.setting} {end}, and {why}")
    if end.fault:
        return Ending(Outcome.REROUTED, f"{hook.setting} {end}")
    return _changes(as_completed(original), printed, "JobStatus")


def after_update(copy_id: JobId, given: Ad, printed: Ad) -> Edit:
    # We hold the copy in the queue by LeaveJobInQueue, and must still be able to read its result.
    values: Values = {**_changes(given, printed, attr.LEAVE_IN_QUEUE)}
    edit = Edit(copy_id, values, as_owner=True, best_effort=True)
    if status_of(printed) not in (None, status_of(given)):
        edit.expect = {"JobStatus": given.get("JobStatus")}
        # A hook can complete a job that runs outside HTCondor, which then has nothing to stop.
        edit.destroy = (status_of(given), status_of(printed)) == (Status.IDLE, Status.COMPLETED)
    return edit


def _changes(given: Ad, printed: Ad, but: str) -> dict[str, str]:
    """What a hook has printed that it may set, and that is not an echo of the ad it was given."""
    return {
        name: value
        for name, value in printed.items()
        if given.get(name) != value and attr.user_may_set(name) and name.lower() != but.lower()
    }


def _identity(job: Ad) -> dict[str, str]:
    return {name: value for name in ("Owner", "User") if (value := job.get(name))}
