"""Move a sandboxed copy's files, with the owner's file rights. Blocking: for workers only.

Each transfer follows a transaction, and so uses the security session that the daemon made for it.
"""

import contextlib
import os
import re
import tempfile

from evrouter.classad.ad import Ad, quote
from evrouter.classad.edit import Answer, Edit, NewCopy, Verdict
from evrouter.classad.job import JobId
from evrouter.errors import CallError
from evrouter.schedd.worker import qmgmt, transactions
from evrouter.schedd.worker.queries import Address, connect
from evrouter.workers.accounts import Account

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")


def spool(address: Address, copy: NewCopy, account: Account, proxy: bytes | None) -> Answer:
    """Submit one copy, and send its input files."""
    ad = copy.ad
    with contextlib.ExitStack() as stack:
        try:
            with account.file_rights():
                _list_folders(ad)
                if proxy is not None:
                    # A shared proxy is the owner's own file for as long as it takes to send it.
                    file = tempfile.NamedTemporaryFile("wb", 0, prefix="x509up_", dir="/tmp")  # noqa: SIM115
                    stack.enter_context(file).write(proxy)
                    ad["x509userproxy"] = quote(file.name)
        except OSError as error:
            return Answer(Verdict.REFUSED, f"{error.filename}: {error.strerror}")
        [answer] = transactions.submit(address, [copy])
        if job := answer.copy:
            ad["ClusterId"], ad["ProcId"] = map(str, job)
            try:
                with account.file_rights():
                    qmgmt.spool(address.sinful, ad)
            except CallError as error:
                removal = Edit(job, {}, remove_reason="its input files could not be sent")
                transactions.edit(address, [removal])
                return Answer(Verdict.REFUSED, str(error))
        return answer


def retrieve(address: Address, job: JobId, account: Account) -> None:
    with qmgmt.Transaction(address.sinful) as transaction:
        transaction.commit()
    with account.file_rights():
        connect(address).retrieve([str(job)])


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
