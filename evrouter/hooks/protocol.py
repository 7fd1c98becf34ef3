"""What each hook reads, what it may change, and which of its failures are worth another attempt."""

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, encode
from evrouter.config.hooks import HookType
from evrouter.workers.program import Fault, ProgramEnd

EXIT_TRY_AGAIN = 75  # EX_TEMPFAIL
EXIT_REFUSE = 77  # EX_NOPERM

_SEPARATOR = "\n------\n"


def translate_input(route_description: str, original: Ad) -> bytes:
    return encode(route_description + _SEPARATOR + original.long_form())


def finalize_input(original: Ad, copy: Ad) -> bytes:
    return encode(original.long_form() + _SEPARATOR + copy.long_form())


def copy_input(copy: Ad) -> bytes:
    """For the update and cleanup hooks."""
    return encode(copy.long_form())


def is_retried(hook: HookType, outcome: ProgramEnd) -> bool:
    if outcome.fault is None:
        return False
    if hook is HookType.TRANSLATE:
        return outcome.exit_code != EXIT_REFUSE
    if hook is HookType.FINALIZE:
        # Existing hooks exit with an error on purpose, to have the job routed again.
        passing = (Fault.TIMEOUT, Fault.SIGNAL, Fault.SPAWN)
        return outcome.fault in passing or outcome.exit_code == EXIT_TRY_AGAIN
    return True


def hook_changes(given: Ad, printed: Ad) -> dict[str, str]:
    """What a hook has printed that it may set, and that is not an echo of the ad it was given."""
    return {
        name: value
        for name, value in printed.items()
        if attr.user_may_set(name) and given.get(name) != value
    }
