"""A worker process: answers calls on descriptor 0, one at a time, until the daemon closes it."""

import pickle
import warnings
from collections.abc import Callable
from typing import Any

import msgspec

from evrouter.ads.encoding import one_line
from evrouter.schedd import calls
from evrouter.schedd.worker import file_calls, qmgmt, queue_calls, sandboxes, transactions
from evrouter.userlog.append import append_all


def serve() -> None:
    warnings.simplefilter("ignore")
    qmgmt.use_daemons_credentials()
    with open(0, "rb") as requests, open(0, "wb", closefd=False) as replies:
        while header := requests.read(calls.FRAME_HEADER.size):
            call = pickle.loads(requests.read(calls.FRAME_HEADER.unpack(header)[0]))
            try:
                result = _ANSWERS[type(call)](call)
                reply = calls.Reply(result=msgspec.Raw(msgspec.msgpack.encode(result)))
            except Exception as error:  # the bindings raise many kinds
                why = one_line(str(error) or repr(error)).strip()
                reply = calls.Reply(why, isinstance(error, calls.DeniedError))
            data = msgspec.msgpack.encode(reply)
            replies.write(calls.FRAME_HEADER.pack(len(data)) + data)
            replies.flush()


def _append_to_logs(call: calls.AppendToLogs) -> list[str | None]:
    return [error and one_line(error) for error in append_all(call.entries, call.locking)]


_ANSWERS: dict[type, Callable[[Any], object]] = {
    calls.Locate: queue_calls.locate,
    calls.Query: queue_calls.query,
    calls.Users: queue_calls.users,
    calls.Advertise: queue_calls.advertise,
    calls.Edit: transactions.edit,
    calls.Submit: transactions.submit,
    calls.Spool: sandboxes.spool,
    calls.Retrieve: sandboxes.retrieve,
    calls.AppendToLogs: _append_to_logs,
    calls.ReadSecret: file_calls.read_secret,
    calls.WriteSecret: file_calls.write_secret,
}
