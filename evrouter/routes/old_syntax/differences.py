"""Route sample jobs before and after a conversion, and tell where their ads differ."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import replace

from evrouter.classad.ad import Ad
from evrouter.classad.evaluator import Evaluate, Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.job import JobId
from evrouter.classad.parsing import excerpt
from evrouter.classad.value import Value
from evrouter.errors import ConfigError
from evrouter.routes.language.interpreter import Change
from evrouter.routes.language.parser import parse_transform
from evrouter.routes.language.statements import TransformError
from evrouter.routes.old_syntax.convert import Conversion
from evrouter.routes.old_syntax.shared_transforms import replace_the_defaults, with_token_copies
from evrouter.routes.rewrite import ROUTER, routed_ad
from evrouter.routes.route import Route
from evrouter.routes.table import RouteTable, build_table

_PLAIN = Ad.of(
    {"ClusterId": "1", "ProcId": "0", "JobUniverse": "5", "JobStatus": "1", "QDate": "1700000000"}
    | {"Owner": '"nobody"', "User": '"nobody@example.org"', "Cmd": '"job.sh"', "Iwd": '"/"'}
    | {"RequestCpus": "1", "RequestMemory": "128", "Requirements": "true"}
)
_UNLIKELY = "7919"
SAMPLES = {
    "a plain job": _PLAIN,
    "a job with its own sizes": _PLAIN.with_values(
        {"xcount": "4", "maxMemory": "9000", "maxWallTime": "600", "minWallTime": "5"}
        | {"queue": '"long"', "Requirements": "TARGET.Memory >= RequestMemory"}
    ),
    "a whole-node job with a GPU": _PLAIN.with_values(
        {"WantWholeNode": "true", "RequestCpus": "8", "RequestGpus": "1"}
    ),
    "a job with a token and a policy": _PLAIN.with_values(
        {"AuthTokenSubject": '"pilot"', "Environment": '"A=1"', "BatchRuntime": "7200"}
        | {"PeriodicRemove": "JobStatus == 5", "OnExitHold": "ExitCode != 0"}
    ),
}


class _Steady(Evaluator):
    """The clock and chance give an expression the same value both times that a job is routed."""

    def __init__(self, costly: Evaluate) -> None:
        super().__init__(costly)
        self._first: dict[Expression, Value] = {}

    def value(self, expression: Expression, ad: Ad) -> Value:
        value = super().value(expression, ad)
        is_unsteady = self.varies_with_time(expression, ad)
        return self._first.setdefault(expression, value) if is_unsteady else value


class Comparison:
    def __init__(self, conversion: Conversion) -> None:
        self._conversion = conversion
        self._before = build_table(conversion.before)
        try:
            self._after = build_table(conversion.after)
        except ConfigError as error:
            raise ConfigError(f"cannot convert the routes: after it, {error}") from None

    def differences(
        self, job: Ad, costly: Evaluate, *, on_every_route: bool
    ) -> Iterator[tuple[str, str, str]]:
        """Each as its route, what differs, and how.

        Without `on_every_route`, the job is tried on the routes whose REQUIREMENTS it meets.
        """
        evaluator = _Steady(costly)
        for route in self._before.routes:
            if on_every_route or not route.requirements or evaluator.holds(route.requirements, job):
                for subject, text in self._on_route(route, job, evaluator):
                    yield route.name, subject, text

    def _on_route(self, route: Route, job: Ad, evaluator: Evaluator) -> Iterator[tuple[str, str]]:
        table, new_route = self._before, self._after.route(route.name)
        if new_route is None:
            yield "the route", "would be ignored"
            return
        was_unshared = route.name.lower() in self._conversion.unshared
        if was_unshared:
            table = replace(table, pre_route=(), post_route=())
        changes: list[Change] = []
        has_new_transforms = was_unshared and replace_the_defaults(table.config)
        given = with_token_copies(job) if has_new_transforms else job
        old = _routed(table, route, given, evaluator, changes)
        new = _routed(self._after, new_route, job, evaluator, [])
        if isinstance(old, str) or isinstance(new, str):
            if isinstance(old, Ad):
                yield "the job", f"would fail: {new}"
            return
        names: Mapping[str, tuple[str, str]] = old.entries | new.entries
        if has_new_transforms:
            own = (change.attribute for change in changes if change.where != ROUTER)
            names = Ad.of(dict.fromkeys(own, "")).entries
        for _, (name, _) in sorted(names.items()):
            if old.get(name) != new.get(name):
                was, becomes = (excerpt(ad.get(name) or "absent") for ad in (old, new))
                yield name, f"was {was}, and would be {becomes}"
            elif has_new_transforms and self._is_overwritten(name, new_route, job, evaluator):
                yield name, "would be overwritten by a post-route transform, whatever its value"

    def _is_overwritten(self, name: str, route: Route, job: Ad, evaluator: Evaluator) -> bool:
        """It may be only by chance that the route and a transform give this job the same value."""
        probe = parse_transform(route.name, ROUTER, [(f"SET {name} {_UNLIKELY}", ROUTER)])
        transform = replace(route.transform, body=route.transform.body + probe.body)
        ad = _routed(self._after, replace(route, transform=transform), job, evaluator, [])
        return isinstance(ad, Ad) and ad.get(name) != _UNLIKELY


def _routed(
    table: RouteTable, route: Route, job: Ad, evaluator: Evaluator, changes: list[Change]
) -> Ad | str:
    """The ad, or why the job fails."""
    random.seed(0)  # for $RANDOM_CHOICE
    in_place = evaluator.holds(route.edit_in_place, job)
    try:
        return routed_ad(
            table, route, JobId(1, 0), job, evaluator, in_place=in_place, trace=changes
        )
    except TransformError as error:
        return error.reason
