"""One route: which jobs it takes, its limits and settings, and its edits."""

import contextlib
import math
from dataclasses import dataclass, field

from evrouter.classad.evaluator import Evaluator, constant
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import ExpressionError, excerpt, native_string
from evrouter.classad.syntax import reveal
from evrouter.config.macro_functions import as_integer, as_real
from evrouter.config.table import ConfigTable
from evrouter.errors import ConfigError, MacroError
from evrouter.routes.language.interpreter import Interpreter
from evrouter.routes.language.parser import UNIVERSES
from evrouter.routes.language.statements import Transform, TransformError

GRID_UNIVERSE = UNIVERSES["grid"]
INTEGER_SETTINGS = ("MaxJobs", "MaxIdleJobs", "TargetUniverse")
EXPRESSION_SETTINGS = (
    "EditJobInPlace",
    "JobFailureTest",
    "JobShouldBeSandboxed",
    "SendIDTokens",
    "SharedX509UserProxy",
    "UseSharedX509UserProxy",
)
# The stock router takes these for variables, and ignores them.
OWN_SETTINGS = ("EditOnce", "MaxIdleEditedJobs", "MaxJobsPerMinute", "TakeBackAfter")
SETTINGS = (
    *INTEGER_SETTINGS,
    *EXPRESSION_SETTINGS,
    *OWN_SETTINGS,
    "FailureRateThreshold",
    "GridResource",
)
NO_LIMIT = 2**31 - 1


@dataclass(frozen=True, slots=True)
class Route:
    name: str
    requirements: Expression | None = None
    universe: int = GRID_UNIVERSE
    grid_resource: str | None = None
    max_jobs: int = 100
    max_idle_jobs: int = 50
    """Below zero, there is no limit."""
    failure_rate_threshold: float = 0.03
    job_failure_test: Expression | None = None
    should_be_sandboxed: Expression | None = None
    edit_in_place: Expression | None = None
    use_shared_proxy: Expression | None = None
    shared_proxy: Expression | None = None
    send_idtokens: Expression | None = None
    edit_once: bool = False
    max_idle_edited_jobs: int = NO_LIMIT
    max_jobs_per_minute: float | None = None
    take_back_after: float | None = None
    transform: Transform = field(
        default=Transform("", "", (), None, None, ()), compare=False, repr=False
    )

    @property
    def only_edits(self) -> bool:
        return self.edit_in_place is not None and self.edit_in_place.text.lower() == "true"

    @property
    def limits(self) -> dict[str, int | None]:
        """By the `limit` label of metrics. None is no limit."""
        limits = {
            "max_jobs": max(self.max_jobs, 0),
            "max_idle_jobs": self.max_idle_jobs,
            "max_idle_edited_jobs": self.max_idle_edited_jobs,
        }
        return {name: most if 0 <= most < NO_LIMIT else None for name, most in limits.items()}

    def description(self) -> str:
        """The one-line ad that a translate hook gets."""
        grid = f"; GridResource = {native_string(self.grid_resource)}" if self.grid_resource else ""
        return f"[ Name = {native_string(self.name)}{grid}; TargetUniverse = {self.universe} ]"


def read_settings(config: ConfigTable, transform: Transform) -> dict[str, str]:
    """Run a route without a job, and return the text of the settings that it then has."""
    interpreter = Interpreter(config, None, Evaluator())
    interpreter.run(transform.body)
    try:
        values = {name: interpreter.macros.value_of(name) for name in SETTINGS}
    except MacroError as error:
        raise TransformError(transform.where, str(error)) from None
    return {name: reveal(value).strip() for name, value in values.items() if value is not None}


def build_route(config: ConfigTable, transform: Transform) -> Route:
    settings = read_settings(config, transform)
    edit_once = bool(_own_setting(settings, "EditOnce", transform))

    def limit(name: str, default_name: str, default: int) -> int:
        own = as_integer(settings.get(name, ""))
        if own is not None:
            return own
        return NO_LIMIT if edit_once else _configured_integer(config, default_name, default)

    def expression(name: str) -> Expression | None:
        text = settings.get(name)
        if text == "" and name == "SendIDTokens":
            text = '""'
        try:
            return Expression(text) if text else None
        except ExpressionError:
            # The stock router keeps such a route, and the setting is never true.
            return Expression("error")

    universe = transform.universe or as_integer(settings.get("TargetUniverse", "")) or GRID_UNIVERSE
    resource = settings.get("GridResource", "") if universe == GRID_UNIVERSE else ""
    threshold = as_real(settings.get("FailureRateThreshold", ""))
    # Jobs wait for their rule, so one user's failures would hold up everybody's jobs.
    default_threshold = math.inf if edit_once else 0.03
    most_edited = _own_setting(settings, "MaxIdleEditedJobs", transform)
    route = Route(
        name=transform.name,
        requirements=transform.requirements,
        universe=universe,
        grid_resource=(resource[1:-1] if resource[:1] == resource[-1:] == '"' else resource)
        or None,
        max_jobs=limit("MaxJobs", "JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE", 100),
        max_idle_jobs=limit("MaxIdleJobs", "JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE", 50),
        failure_rate_threshold=default_threshold if threshold is None else threshold,
        job_failure_test=expression("JobFailureTest"),
        should_be_sandboxed=expression("JobShouldBeSandboxed"),
        edit_in_place=expression("EditJobInPlace"),
        use_shared_proxy=expression("UseSharedX509UserProxy"),
        shared_proxy=expression("SharedX509UserProxy"),
        send_idtokens=expression("SendIDTokens"),
        edit_once=edit_once,
        max_idle_edited_jobs=NO_LIMIT if most_edited is None else int(most_edited),
        max_jobs_per_minute=_own_setting(settings, "MaxJobsPerMinute", transform),
        take_back_after=_own_setting(settings, "TakeBackAfter", transform),
        transform=transform,
    )
    if why := _contradiction(route):
        raise TransformError(transform.where, why)
    return route


def _own_setting(settings: dict[str, str], name: str, transform: Transform) -> float | None:
    """These guard jobs, so a route must not run with one that is not understood."""
    if not (text := settings.get(name)):
        return None
    value, is_flag = None, name == "EditOnce"
    with contextlib.suppress(ExpressionError):
        value = constant(Expression(text))
    if (
        isinstance(value, int | float)
        and isinstance(value, bool) == is_flag
        and 0 <= value < NO_LIMIT
    ):
        return value
    expected = "true or false" if is_flag else "a number that is not negative"
    raise TransformError(transform.where, f"{name} must be {expected}, not {excerpt(text)}")


def _contradiction(route: Route) -> str | None:
    if route.edit_once and not route.only_edits:
        return "EditOnce needs `EditJobInPlace = true`"
    if route.max_idle_edited_jobs < NO_LIMIT and route.edit_in_place is None:
        return "MaxIdleEditedJobs needs EditJobInPlace; MaxIdleJobs limits copies"
    if route.take_back_after and route.only_edits:
        return "TakeBackAfter is for copies, and this route edits jobs in place"
    if route.take_back_after and route.universe == GRID_UNIVERSE:
        return (
            "TakeBackAfter could run a job twice: a grid job still looks idle after it has started"
        )
    return None


def _configured_integer(config: ConfigTable, name: str, default: int) -> int:
    text = config.get(name)
    number = default if text is None else as_integer(text)
    if number is None:
        raise ConfigError(f"{name} ({config.origin(name)}) must be an integer, not {text}")
    return number
