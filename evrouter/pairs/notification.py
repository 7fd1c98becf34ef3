"""The mail that a user has asked to get when their job completes."""

import re
from typing import NamedTuple

from evrouter.ads.ad import Ad
from evrouter.ads.encoding import one_line
from evrouter.ads.job import JobId

_ALWAYS, _COMPLETE, _ERROR = 1, 2, 3
# Nothing that a mail program could take for an option, a file or a pipe.
_ADDRESS = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+=%-]*(?:@[A-Za-z0-9.-]+)?")
_MOST_RECIPIENTS = 20


class Mail(NamedTuple):
    recipients: list[str]
    subject: str
    body: str


def completion_mail(job: JobId, ad: Ad, default_domain: str | None) -> Mail | None:
    signalled, code = ad.is_true("ExitBySignal"), ad.integer("ExitCode") or 0
    failed = signalled or code != (ad.integer("JobSuccessExitCode") or 0)
    wish = ad.integer("JobNotification")
    if wish not in (_ALWAYS, _COMPLETE) and not (wish == _ERROR and failed):
        return None
    listed = re.findall(r"[^,\s]+", ad.string("NotifyUser") or ad.string("Owner") or "")
    recipients = [
        address if "@" in address or not default_domain else f"{address}@{default_domain}"
        for address in listed[:_MOST_RECIPIENTS]
        if _ADDRESS.fullmatch(address)
    ]
    arguments = ad.string("Arguments") or ad.string("Args") or ""
    end = f"was killed by signal {ad.integer('ExitSignal')}" if signalled else f"exited with {code}"
    # Indented, since some mail programs obey a line that starts with a tilde.
    command = one_line(f"{ad.string('Cmd')} {arguments}")
    body = f"Your HTCondor job {job}\n\t{command}\n{end}.\n"
    return Mail(recipients, f"[HTCondor] Condor Job {job}", body) if recipients else None
