"""Keep an original in step with its copy, up to the moment when it has the copy's result."""

from evrouter.ads.ad import Ad, quote
from evrouter.ads.edit import Edit, Values
from evrouter.ads.job import Status
from evrouter.config.hooks import HookType
from evrouter.pairs import attributes as attr
from evrouter.pairs import claiming, leaving, policy, status, steps
from evrouter.pairs.endings import Ending, Outcome
from evrouter.pairs.inherited_policy import edits_to_pass_on
from evrouter.pairs.memory import Stage
from evrouter.pairs.mirror import outdated_usage, outdated_users_values
from evrouter.pairs.pair import is_being_made, is_released_by_user, is_sandboxed, status_of
from evrouter.pairs.situation import Situation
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


def follow(now: Situation, original: Ad, copy: Ad) -> steps.Step:
    is_held = status_of(copy) == Status.HELD and not is_being_made(copy)
    if is_held and now.pair.copy_id and is_released_by_user(original):
        return leaving.remove_if_unchanged(now.pair.copy_id, copy, _RELEASED)
    if step := _pass_on_policy(now, original, copy) or _catch_up(now, original, copy):
        return step
    step = policy.enforce(now, original)
    return (_relink(now, copy) or step) if isinstance(step, steps.Rest) else step


def finish(now: Situation, original: Ad, *, has_result: bool) -> steps.Step:
    memory, copy, current = now.memory, now.pair.copy, status_of(original)
    if current == Status.HELD and not now.pair.hold_is_mirrored:
        # The finished copy is kept, so that releasing the job does not run it again.
        is_being_released = memory.logged is Kind.RELEASE
        event = None if is_being_released else status.log_once(now, original, Kind.HOLD)
        return event or policy.enforce(now, original)
    if memory.hold_reason:
        return status.hold(now, original, memory.hold_reason)
    if copy and now.pair.copy_id and not has_result:
        if memory.stage is Stage.FINALIZED:
            mark = claiming.while_ours(now, {attr.FINALIZED: "true"})
            return steps.Edit(steps.Purpose.FINALIZED, mark)
        if HookType.FINALIZE in now.hooks.hooks or is_sandboxed(copy):
            return _catch_up(now, original, copy) or steps.Finalize(now.pair.copy_id)
        if step := _catch_up(now, original, copy, is_last=True):
            return step
    if current != Status.COMPLETED:
        return status.change(now, original, Status.COMPLETED)
    return steps.Conclude(Ending(Outcome.COMPLETED))


def after_removal(now: Situation, original: Ad, copy: Ad) -> steps.Step:
    # A rule that removed the copy may be meant for the job, which must then not run again.
    mirrored = outdated_usage(now, original, copy) | outdated_users_values(now, original, copy)
    step = policy.enforce(now, original.with_values(mirrored))
    if isinstance(step, steps.Edit) and step.purpose is steps.Purpose.REMOVE:
        return step
    if is_released_by_user(original):
        return steps.Conclude(Ending(Outcome.HELD, _RELEASED))
    why = copy.string("RemoveReason") or "it has left the queue"
    ending = Ending(Outcome.COPY_REMOVED, f"copy {now.pair.copy_id} was removed: {why}")
    return steps.Conclude(ending)


def _pass_on_policy(now: Situation, original: Ad, copy: Ad) -> steps.Step | None:
    values = edits_to_pass_on(now.memory.inherited_policy, original, copy)
    if not values or now.pair.copy_id is None:
        return None
    edit = Edit(now.pair.copy_id, values, as_owner=True, best_effort=True)
    return steps.Edit(steps.Purpose.PASS_ON_POLICY, edit)


def _catch_up(
    now: Situation, original: Ad, copy: Ad, *, is_last: bool = False
) -> steps.Step | None:
    """With `is_last`, the original completes as it gets the copy's last values."""
    if values := outdated_users_values(now, original, copy):
        return steps.Edit(steps.Purpose.MIRROR, claiming.while_ours(now, {**values}, as_owner=True))
    usage, current = outdated_usage(now, original, copy), status_of(original)
    wanted = None if is_being_made(copy) else _FOLLOWED_AS.get(status_of(copy))
    if is_last and current == Status.RUNNING:
        return status.change(now, original, Status.COMPLETED, usage)
    if wanted is None or current in (wanted, Status.COMPLETED):
        edit = claiming.while_ours(now, {**usage})
        return steps.Edit(steps.Purpose.MIRROR, edit) if usage else None
    if wanted is Status.HELD:
        return status.mirror_hold(now, original, copy, usage)
    # One state at a time, so that the log has the release before the execute event.
    if current == Status.HELD:
        return status.change(now, original, Status.IDLE, usage)
    return status.change(now, original, Status.RUNNING if current == Status.IDLE else wanted, usage)


def _relink(now: Situation, copy: Ad) -> steps.Step | None:
    """Undo a user's edits to what the next start will know the copy and its route by."""
    links = {attr.ROUTED_BY: now.settings.name, attr.ROUTED_FROM: str(now.pair.job)}
    if now.memory.route:
        links[attr.ROUTE_NAME] = now.memory.route
    edited: Values = {
        name: quote(text) for name, text in links.items() if copy.string(name) != text
    }
    if not edited or now.pair.copy_id is None:
        return None
    return steps.Edit(steps.Purpose.RELINK_COPY, Edit(now.pair.copy_id, edited))
