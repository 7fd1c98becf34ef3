"""A worker process: answers calls on descriptor 0, one at a time, until the daemon closes it."""

import warnings
from collections.abc import Callable
from typing import Any

import htcondor2
import msgspec

from evrouter.ads.encoding import one_line
from evrouter.schedd import calls
from evrouter.schedd.worker import file_calls, queue_calls, submit_call
from evrouter.userlog.append import append_all

# The site's submit settings have had their effect on the original; a copy gets nothing more.
_SUBMIT_SETTINGS = {
    "SUBMIT_ATTRS": "",
    "SUBMIT_EXPRS": "",
    "SYSTEM_SUBMIT_ATTRS": "",
    "SUBMIT_FACTORY_JOBS_BY_DEFAULT": "false",
    "SUBMIT_SKIP_FILECHECKS": "true",
}


def serve() -> None:
    warnings.simplefilter("ignore")
    for name, value in _SUBMIT_SETTINGS.items():
        htcondor2.param[name] = value
    decoder: msgspec.msgpack.Decoder[calls.Call] = msgspec.msgpack.Decoder(calls.Call)
    with open(0, "rb") as requests, open(0, "wb", closefd=False) as replies:
        while header := requests.read(calls.FRAME_HEADER.size):
            call = decoder.decode(requests.read(calls.FRAME_HEADER.unpack(header)[0]))
            try:
                result = _ANSWERS[type(call)](call)
                reply = calls.Reply(result=msgspec.Raw(msgspec.msgpack.encode(result)))
            except Exception as error:  # the bindings raise many kinds
                reply = calls.Reply(error=one_line(str(error) or repr(error)).strip())
            data = msgspec.msgpack.encode(reply)
            replies.write(calls.FRAME_HEADER.pack(len(data)) + data)
            replies.flush()


def _append_to_logs(call: calls.AppendToLogs) -> list[str | None]:
    return [error and one_line(error) for error in append_all(call.entries, call.locking)]


_ANSWERS: dict[type, Callable[[Any], object]] = {
    calls.Locate: queue_calls.locate,
    calls.Query: queue_calls.query,
    calls.Edit: queue_calls.edit,
    calls.Flush: queue_calls.flush,
    calls.Remove: queue_calls.remove,
    calls.Advertise: queue_calls.advertise,
    calls.Submit: submit_call.submit,
    calls.Retrieve: submit_call.retrieve,
    calls.AppendToLogs: _append_to_logs,
    calls.ReadSecret: file_calls.read_secret,
    calls.WriteSecret: file_calls.write_secret,
}
