"""Run one hook outside the daemon, with the daemon's own code, and say what would come next."""

import asyncio
import contextlib
import time
from dataclasses import replace
from typing import NamedTuple

from evrouter.admin.protocol import CommandError, ExitCode, Report
from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, encode, one_line
from evrouter.classad.edit import Values
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.job import JobId, Status, has_ended, id_of, owner_of
from evrouter.classad.parsing import parse_long_form
from evrouter.classad.syntax import ATTRIBUTE_NAME
from evrouter.config.hooks import SETTING_NAMES, Hook, HookType
from evrouter.config.settings import read_settings
from evrouter.config.table import ConfigTable
from evrouter.errors import EvrouterError
from evrouter.hooks.protocol import (
    SEPARATOR,
    HookResult,
    after_finalize,
    after_translate,
    after_update,
    copy_input,
    finalize_input,
    is_retried,
    left_by_translate,
    translate_input,
)
from evrouter.hooks.runner import HookCall, HookRunner
from evrouter.lifecycle.states import Ending, Outcome
from evrouter.routes.configuration import Configuration, Context
from evrouter.routes.final_ad import (
    Copy,
    Failure,
    Translation,
    before_claim,
    difference,
    fresh_routing_id,
    routing_id,
)
from evrouter.routes.plan import match, prepare
from evrouter.routes.route import Route
from evrouter.schedd.worker import probes
from evrouter.telemetry.metrics import Metrics
from evrouter.workers.accounts import Account, Accounts, only_owner
from evrouter.workers.evaluation import Guard
from evrouter.workers.safety import why_unfit
from evrouter.workers.spawner import Spawner

_TRIAL_KEYWORD = "TRIAL"


class Subject(NamedTuple):
    """What a hook is to run on."""

    original: Ad
    copy: Ad  # empty for a translate hook
    route: Route | None
    stdin: bytes
    routing_id: str
    notes: list[str]
    account: str | None = None  # where the schedd has named one
    has_live_copy: bool = False


class Workbench:
    def __init__(self, config: ConfigTable, kind: HookType, route: str | None) -> None:
        current = Configuration(config)
        self._config, self._kind, self._route = config, kind, route
        self._context = Context(current.settings, current.table, Evaluator(Guard()), time.time())
        if route and not current.table.route(route):
            raise CommandError(ExitCode.NOT_FOUND, f"there is no route {one_line(route)}")

    def of_job(self, text: str) -> Subject:
        """Of an original, or of its copy if that is in the same schedd."""
        settings = self._context.settings
        original, accounts = probes.read_job(settings.source, JobId.parse(text))
        if original and original.string(attr.ROUTED_BY) == settings.name:
            named, of_copy = JobId.parse(original.string(attr.ROUTED_FROM)), original
            original, accounts = probes.read_job(settings.source, named)
            # Anyone can submit a job that names another's as its original.
            if not original or owner_of(original) != owner_of(of_copy):
                raise CommandError(ExitCode.NOT_FOUND, f"copy {text} has no original in the queue")
        if not original:
            raise CommandError(ExitCode.NOT_FOUND, f"there is no job {one_line(text)} in the queue")
        account = accounts.get(original.string("User") or "", owner_of(original))
        if only_owner() not in (None, account, owner_of(original)):
            raise CommandError(ExitCode.DENIED, f"job {text} is another user's")
        copy, _ = probes.read_job(
            settings.destination, JobId.parse(original.string(attr.ROUTED_TO))
        )
        pair = (str(id_of(original)), owner_of(original))
        if copy and (copy.string(attr.ROUTED_FROM), owner_of(copy)) != pair:
            copy = None
        is_live = copy is not None and not has_ended(copy)
        return self._subject(original, copy)._replace(account=account, has_live_copy=is_live)

    def of_ad(self, ad: Ad) -> Subject:
        """A routed copy stands for its original too."""
        return self._subject(ad, ad if attr.ROUTED_FROM in ad else None)

    def of_input(self, text: str, routing_id: str) -> Subject:
        first, separator, last = text.rpartition(SEPARATOR)
        ad = parse_long_form(last)
        if self._kind is HookType.TRANSLATE:
            name = Evaluator().scalar(Expression(f"{first}.Name", long_form=False), Ad())
            route = self._context.table.route(self._route or str(name))
            return Subject(ad, Ad(), route, encode(text), routing_id, [])
        return Subject(
            parse_long_form(first) if separator else ad, ad, None, encode(text), routing_id, []
        )

    def run(self, subject: Subject, program: str | None, *, persistent: bool) -> Report:
        hook, notes = self._hook(subject.original, program, persistent), subject.notes
        if program and (why := why_unfit(program)):
            notes.append(f"The daemon would not run it from there: {why}")
        hooks = self._context.settings.hooks
        cleanup = hook.type is HookType.TRANSLATE and hooks.get(hook.keyword, HookType.CLEANUP)
        if cleanup:
            subject = subject._replace(routing_id=fresh_routing_id())
        account, seconds, result = self._run(hook, subject, vet=not program)
        if cleanup:
            stdin = copy_input(left_by_translate(subject.original, result))
            *_, (end, _) = self._run(cleanup, subject._replace(stdin=stdin), vet=True)
            how = end if end.fault else "succeeded"
            notes.append(f"So that the trial leaves nothing, {cleanup.setting} ran after it: {how}")
        given, changes, upshot = self._upshot(hook, subject, result)
        if is_retried(hook.type, result.end) and hook.attempts > 1:
            upshot = f"the hook would get up to {hook.attempts} attempts. If all failed, {upshot}"
        return {
            "setting": hook.setting,
            "program": hook.path,
            "account": account.name,
            "seconds": seconds,
            "exit_code": result.end.exit_code,
            "failure": result.end.detail if result.end.fault else None,
            "stderr": result.end.stderr,
            "changes": [
                {"attribute": name, "before": given.get(name), "after": value}
                for name, value in changes.items()
            ],
            "next": upshot,
            "notes": notes,
        }

    def _subject(self, original: Ad, copy: Ad | None) -> Subject:
        free, context, notes = before_claim(original), self._context, list[str]()
        identity = (copy and copy.string(attr.ROUTING_ID)) or routing_id(original)
        route = context.table.route(self._route or (copy and copy.string(attr.ROUTE_NAME)) or "")
        if route is None and (self._kind is HookType.TRANSLATE or copy is None):
            # A held job is a safe one to practise on.
            found = match(free.with_values({"JobStatus": str(Status.IDLE)}), context)
            if (route := context.table.route(next(iter(found.routes), ""))) is None:
                why = found.obstacle and found.obstacle.text
                raise EvrouterError(f"the job has no route: {why}. Name one with --route")
        if route and self._kind is HookType.TRANSLATE:
            given = original if context.evaluator.holds(route.edit_in_place, original) else free
            return Subject(given, Ad(), route, translate_input(route, given), identity, notes)
        if route and copy is None:
            made = prepare(id_of(original), original, route.name, False, None, context)
            if not isinstance(made, Copy):
                raise EvrouterError(f"route {route.name} makes no copy of the job: {made[0]}")
            copy = made.ad
            notes.append(
                f"The job has no copy, so the hook gets what route {route.name} would make"
            )
        assert copy
        stdin = (
            finalize_input(original, copy) if self._kind is HookType.FINALIZE else copy_input(copy)
        )
        return Subject(original, copy, route, stdin, identity, notes)

    def _hook(self, ad: Ad, program: str | None, persistent: bool) -> Hook:
        hooks = self._context.settings.hooks
        keyword = hooks.keyword_of(ad, self._context.evaluator)
        hook, name = hooks.get(keyword, self._kind), SETTING_NAMES[self._kind][0]
        if program and not hook:
            keyword = keyword if ATTRIBUTE_NAME.fullmatch(keyword) else _TRIAL_KEYWORD
            config = self._config.with_values({f"{keyword}_HOOK_{name}": "/"})
            hook = read_settings(config).hooks.get(keyword, self._kind)
        if hook is None:
            missing = (
                f"{one_line(keyword)}_HOOK_{name} is not set"
                if keyword
                else "the job has no hook keyword"
            )
            raise CommandError(ExitCode.NOT_FOUND, f"{missing}. Name a program with --program")
        persistent = persistent or (hook.persistent and not program)
        return replace(hook, path=program or hook.path, persistent=persistent)

    def _run(self, hook: Hook, subject: Subject, *, vet: bool) -> tuple[Account, float, HookResult]:
        with contextlib.closing(Spawner()) as spawner:
            return asyncio.run(self._attempt(spawner, hook, subject, vet))

    async def _attempt(
        self, spawner: Spawner, hook: Hook, subject: Subject, vet: bool
    ) -> tuple[Account, float, HookResult]:
        async def parse(text: str) -> Ad:
            return parse_long_form(text)

        account = await Accounts().named(
            only_owner() or subject.account or owner_of(subject.original)
        )
        call = HookCall(
            replace(hook, attempts=1),
            account,
            subject.routing_id,
            lambda: subject.stdin,
            parse,
            lambda *_: asyncio.sleep(0),
        )
        serving, started = asyncio.create_task(spawner.run()), time.monotonic()
        runner = HookRunner(spawner, Metrics(), vet=vet)
        result = await runner.run(call)
        runner.persistent.end_all()
        serving.cancel()
        return account, time.monotonic() - started, result

    def _upshot(self, hook: Hook, subject: Subject, result: HookResult) -> tuple[Ad, Values, str]:
        """The ad that the hook changes, its changes, and what the router would do next."""
        original, copy = subject.original, subject.copy
        if hook.type is HookType.TRANSLATE:
            return self._after_translate(subject, after_translate(hook, original, result))
        if hook.type is HookType.FINALIZE:
            match after_finalize(hook, original, result, self._context.settings.max_reruns):
                case Failure():
                    return original, {}, "the job would be held, with its result"
                case Ending():
                    return original, {}, "the result would be dropped, and the job would run again"
                case changes:
                    return (
                        original,
                        {**changes},
                        "the original would get these changes, and complete",
                    )
        if hook.type is HookType.UPDATE:
            values = after_update(id_of(copy), copy, result.printed).values
            return (
                copy,
                values,
                "the copy would get these changes" if values else "the pair would go on as it is",
            )
        return copy, {}, "the job would be released to its schedd"

    def _after_translate(
        self, subject: Subject, verdict: Translation | Ending
    ) -> tuple[Ad, Values, str]:
        given, route, context = subject.original, subject.route, self._context
        if isinstance(verdict, Ending):
            then = (
                "be held" if verdict.outcome is Outcome.REFUSED else "cool down and be tried again"
            )
            return given, {}, f"the job would {then}: {verdict.reason}"
        changes = difference(given, verdict.printed)
        if route is None:
            return given, changes, "its route would be applied, but it has been deleted"
        in_place = context.evaluator.holds(route.edit_in_place, given)
        made = prepare(id_of(given), given, route.name, in_place, verdict, context)
        if isinstance(made, Failure):
            return given, changes, f"route {route.name} would fail: {made.reason}"
        return (
            given,
            changes,
            f"route {route.name} would {'edit the job' if in_place else 'submit a copy'}",
        )
