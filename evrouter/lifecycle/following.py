"""Keep an original in step with its copy, up to the moment when it has the copy's result."""

from evrouter.classad import attributes as attr
from evrouter.classad.ad import Ad, quote
from evrouter.classad.edit import Edit, Values
from evrouter.classad.job import Status, status_of
from evrouter.config.hooks import HookType
from evrouter.lifecycle import edits, leaving, passing_on, policy, steps, take_back
from evrouter.lifecycle.mirror import outdated_usage, write_users_values, write_values
from evrouter.lifecycle.pair import (
    Job,
    is_being_made,
    is_released,
    is_released_by_user,
    is_sandboxed,
)
from evrouter.lifecycle.states import Ending, Finalized, FinalizeFailed, Outcome
from evrouter.lifecycle.steps import Purpose
from evrouter.userlog.events import Kind

_RELEASED = "the job was released while its copy was held, and gets a new copy"
# A completed copy's original stays running until it has been finalized.
_FOLLOWED_AS: dict[int | None, Status] = {
    Status.IDLE: Status.IDLE,
    Status.RUNNING: Status.RUNNING,
    Status.TRANSFERRING_OUTPUT: Status.RUNNING,
    Status.COMPLETED: Status.RUNNING,
    Status.SUSPENDED: Status.SUSPENDED,
    Status.HELD: Status.HELD,
}


def follow(job: Job, original: Ad, copy: Ad) -> steps.Step:
    copy_id = job.pair.copy_id
    assert copy_id
    if status_of(copy) == Status.HELD and not is_being_made(copy) and is_released_by_user(original):
        return leaving.remove_if_unchanged(copy_id, copy, _RELEASED)
    step = _catch_up(job, original, copy) or policy.enforce(job, original)
    if not isinstance(step, steps.Rest):
        return step
    if values := _edited_links(job, copy):
        return steps.Write(Purpose.RELINK_COPY, Edit(copy_id, values))
    if write := passing_on.next_write(job, original, copy_id, copy):
        return write
    if (due := take_back.due_at(job, copy)) <= job.now:
        return take_back.stop_copy(job, copy_id, copy)
    until = step.until._replace(time=due) if due < step.until.time else step.until
    return steps.Rest(until, job.hook(HookType.UPDATE))


def finish(job: Job, original: Ad) -> steps.Step:
    state, copy, status = job.state, job.pair.copy, status_of(original)
    has_result = job.pair.has_result
    if status == Status.HELD and not job.pair.hold_is_mirrored:
        # The finished copy is kept, so that releasing the job does not run it again.
        is_being_released = edits.last_event(job) is Kind.RELEASE
        event = None if is_being_released else edits.log_once(job, original, Kind.HOLD)
        values = write_values(job, original, copy) if copy and not has_result else None
        return event or values or policy.enforce(job, original)
    if isinstance(state, FinalizeFailed):
        return edits.hold(job, original, state.reason)
    if copy and job.pair.copy_id and not has_result:
        if isinstance(state, Finalized):
            return steps.Write(Purpose.FINALIZED, edits.while_ours(job, {attr.FINALIZED: "true"}))
        if (hook := job.hook(HookType.FINALIZE)) or is_sandboxed(copy):
            return _catch_up(job, original, copy) or steps.Finalize(job.pair.copy_id, hook)
        if step := _catch_up(job, original, copy, is_last=True):
            return step
    if status != Status.COMPLETED:
        return edits.change_status(job, original, Status.COMPLETED)
    route = job.context.table.route(state.route)
    if route and job.context.evaluator.holds(route.job_failure_test, original):
        return steps.End(Ending(Outcome.FAILED, "JobFailureTest holds"))
    return steps.End(Ending(Outcome.COMPLETED))


def after_removal(job: Job, original: Ad, copy: Ad) -> steps.Step:
    is_released_here = is_released_by_user(original)
    if is_released_here or _was_removed_by_router(copy):
        step: steps.Step | None = write_values(job, original, copy)
    else:
        step = _catch_up(job, original, _before_removal(copy))
    # A rule that removed the copy may be meant for the job, which must then not run again.
    if step := step or policy.removal(job, original):
        return step
    if is_released_here:
        return steps.End(Ending(Outcome.HELD, _RELEASED))
    why = copy.string("RemoveReason") or "it has left the queue"
    return steps.End(Ending(Outcome.COPY_REMOVED, f"copy {job.pair.copy_id} was removed: {why}"))


def _was_removed_by_router(copy: Ad) -> bool:
    return copy.get(attr.LEAVE_IN_QUEUE) == attr.UNTIL_RELEASED or is_released(copy)


def _before_removal(copy: Ad) -> Ad:
    """The copy may have started, or been held, and been removed between two looks."""
    if status_of(copy) != Status.REMOVED:
        return copy
    names = ("JobStatus", "HoldReason", "HoldReasonCode", "HoldReasonSubCode")
    return copy.with_values({name: last for name in names if (last := copy.get(f"Last{name}"))})


def _catch_up(job: Job, original: Ad, copy: Ad, *, is_last: bool = False) -> steps.Step | None:
    """With `is_last`, the original completes as it gets the copy's last values."""
    if step := write_users_values(job, original, copy):
        return step
    usage, status = outdated_usage(job, original, copy), status_of(original)
    wanted = None if is_being_made(copy) else _FOLLOWED_AS.get(status_of(copy))
    if is_last and status == Status.RUNNING:
        return edits.change_status(job, original, Status.COMPLETED, usage)
    if wanted is None or status in (wanted, Status.COMPLETED):
        return steps.Write(Purpose.MIRROR, edits.while_ours(job, usage)) if usage else None
    if wanted is Status.HELD:
        return edits.mirror_hold(job, original, copy, usage)
    # One status at a time, so that the log has the release before the execute event.
    if status in (Status.HELD, Status.IDLE):
        wanted = Status.IDLE if status == Status.HELD else Status.RUNNING
    return edits.change_status(job, original, wanted, usage)


def _edited_links(job: Job, copy: Ad) -> Values:
    """Undo a user's edits to what the next start will know the copy and its route by."""
    links = {attr.ROUTED_BY: job.settings.name, attr.ROUTED_FROM: str(job.pair.id)}
    if job.state.route:
        links[attr.ROUTE_NAME] = job.state.route
    return {name: quote(text) for name, text in links.items() if copy.string(name) != text}
