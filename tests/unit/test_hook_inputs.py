"""The inputs of failed hooks, which are kept for `evrouter hook --failed`."""

import asyncio

from evrouter.classad.job import JobId
from evrouter.config.hooks import HookType
from evrouter.state.hook_inputs import FailedAttempt, HookInputs


def kept_of(path, owners):
    """Job n of `owners[n]` fails. Returns the jobs whose input can then be replayed."""

    async def fail_all():
        inputs, hook = HookInputs(path), HookType.TRANSLATE
        jobs = [JobId(number, 0) for number in range(len(owners))]
        attempts = (FailedAttempt(owner, "shared", "id", b"input") for owner in owners)
        await asyncio.gather(*map(inputs.keep_failed, jobs, [hook] * len(jobs), attempts))
        return [job.cluster for job in jobs if await inputs.failed(job, hook.value)]

    return asyncio.run(fail_all())


def test_one_owners_failures_crowd_out_only_their_own(tmp_path):
    assert kept_of(tmp_path / "db", ["ann", *["bob"] * 1100]) == [0, *range(1001, 1101)]


def test_the_latest_thousand_are_kept_of_many_owners(tmp_path):
    assert kept_of(tmp_path / "db", [f"user{n}" for n in range(1010)]) == list(range(10, 1010))
