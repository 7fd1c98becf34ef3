"""Submitting a copy and moving its files. Blocking: for a worker that has become the owner."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from typing import Any

import htcondor2

from evrouter.ads.ad import UNDEFINED, quote
from evrouter.ads.job import Status
from evrouter.pairs.attributes import INCOMPLETE
from evrouter.schedd import calls
from evrouter.schedd.worker.queue_calls import connect, reaching


def submit(call: calls.Submit) -> int:
    """Returns the new cluster's number."""
    schedd = connect(call.address)
    with _environment(call.environment), _proxy_line(call.proxy) as proxy_line:
        description = htcondor2.Submit(call.description | proxy_line)
        description.setQArgs("01")  # unused, but the 24.0 bindings fail on fewer characters
        result = reaching(
            lambda: schedd.submit(description, spool=call.spool, itemdata=iter(call.items))
        )
        cluster: int = result.cluster()
        try:
            _complete(schedd, call, result)
        except Exception:
            with contextlib.suppress(htcondor2.HTCondorException):
                schedd.act(htcondor2.JobAction.Remove, [f"{cluster}.0"], ("it is incomplete", 0))
            raise
    return cluster


def _complete(schedd: Any, call: calls.Submit, result: Any) -> None:
    job = [f"{result.cluster()}.0"]
    for name, value in call.late_values.items():
        schedd.edit(job, name, value)
    if call.spool:
        schedd.spool(result)
    elif call.late_values:
        schedd.edit(job, "JobStatus", str(Status.IDLE))
        schedd.edit(job, INCOMPLETE, UNDEFINED)
        schedd.reschedule()


def retrieve(call: calls.Retrieve) -> None:
    reaching(connect(call.address).retrieve, [str(call.job)])


@contextlib.contextmanager
def _environment(variables: dict[bytes, bytes]) -> Iterator[None]:
    os.environb.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environb[name]


@contextlib.contextmanager
def _proxy_line(proxy: bytes | None) -> Iterator[dict[str, str]]:
    """A shared proxy is the owner's own file for as long as it takes to spool it."""
    if proxy is None:
        yield {}
        return
    with tempfile.NamedTemporaryFile(prefix="x509up_", dir="/tmp", buffering=0) as file:
        file.write(proxy)
        yield {"MY.x509userproxy": quote(file.name)}
