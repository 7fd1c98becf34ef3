"""Send the mail that a user has asked to get when their job completes."""

import asyncio
import logging
import re
from typing import NamedTuple

from evrouter.classad.ad import Ad, one_line
from evrouter.classad.job import JobId
from evrouter.concurrency import Tasks
from evrouter.routes.configuration import Configuration
from evrouter.workers.accounts import AccountError, condor_account
from evrouter.workers.program import run_program
from evrouter.workers.spawner import Spawner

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


log = logging.getLogger(__name__)


class Mailer:
    def __init__(self, configuration: Configuration, spawner: Spawner) -> None:
        self._configuration, self._spawner = configuration, spawner
        self._tasks = Tasks()
        self._slots = asyncio.Semaphore(4)

    def job_completed(self, job: JobId, ad: Ad) -> None:
        setting = self._configuration.table.config.get
        if mail := completion_mail(job, ad, setting("EMAIL_DOMAIN") or setting("UID_DOMAIN")):
            self._tasks.start(self._send(job, mail))

    async def _send(self, job: JobId, mail: Mail) -> None:
        setting = self._configuration.table.config.get
        text, sender = mail.body, setting("MAIL_FROM")
        if sendmail := setting("SENDMAIL"):
            argv = [sendmail, "-t", "-i"]
            headers = {"From": sender, "To": ", ".join(mail.recipients), "Subject": mail.subject}
            text = "".join(f"{k}: {v}\n" for k, v in headers.items() if v) + "\n" + text
        else:
            argv = [setting("MAIL") or "/usr/bin/mail", "-s", mail.subject]
            argv += [*(["-r", sender] if sender else []), *mail.recipients]
        try:
            condor = condor_account(setting("CONDOR_IDS"))
        except AccountError as error:
            log.warning("job=%s mail was not sent: %s", job, error)
            return
        async with self._slots:
            path = {"PATH": "/usr/sbin:/usr/bin:/bin"}
            outcome = await run_program(self._spawner, condor, argv, path, text.encode(), 60)
        if outcome.fault:
            log.warning("job=%s mail was not sent: %s %s", job, argv[0], outcome)
