"""Move a sandboxed copy's files, with the owner's file rights. Blocking: for workers only.

Each transfer follows a transaction, and so uses the security session that the daemon made for it.
"""

import contextlib
import os
import re
import tempfile

from evrouter.ads.ad import Ad, quote
from evrouter.ads.edit import Answer, Edit, Verdict
from evrouter.schedd import calls
from evrouter.schedd.worker import qmgmt, transactions
from evrouter.schedd.worker.queue_calls import connect

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")


def spool(call: calls.Spool) -> Answer:
    ad = call.copy.ad
    with contextlib.ExitStack() as stack:
        try:
            with call.account.file_rights():
                _list_folders(ad)
                if call.proxy is not None:
                    # A shared proxy is the owner's own file for as long as it takes to send it.
                    file = tempfile.NamedTemporaryFile("wb", 0, prefix="x509up_", dir="/tmp")  # noqa: SIM115
                    stack.enter_context(file).write(call.proxy)
                    ad["x509userproxy"] = quote(file.name)
        except OSError as error:
            return Answer(Verdict.REFUSED, f"{error.filename}: {error.strerror}")
        [answer] = transactions.submit(calls.Submit(call.address, [call.copy]))
        if job := answer.copy:
            ad["ClusterId"], ad["ProcId"] = map(str, job)
            try:
                with call.account.file_rights():
                    qmgmt.spool(call.address.sinful, ad)
            except calls.CallError as error:
                removal = Edit(job, {}, remove_reason="its input files could not be sent")
                transactions.edit(calls.Edit(call.address, [removal]))
                return Answer(Verdict.REFUSED, str(error))
        return answer


def retrieve(call: calls.Retrieve) -> None:
    with qmgmt.Transaction(call.address.sinful) as transaction:
        transaction.commit()
    with call.account.file_rights():
        connect(call.address).retrieve([str(call.job)])


def _list_folders(ad: Ad) -> None:
    """`folder/` stands for its contents, which only this side can name."""
    listed = [path.strip() for path in (ad.string("TransferInput") or "").split(",")]
    paths: list[str] = []
    for path in listed:
        if path.endswith("/") and not _URL.match(path):
            paths += [
                path + name for name in os.listdir(os.path.join(ad.string("Iwd") or "", path))
            ]
        else:
            paths.append(path)
    if paths != listed:
        ad["TransferInput"] = quote(",".join(paths))
