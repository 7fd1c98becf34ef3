"""Send notification mail through the site's mail program."""

import asyncio
import logging

from evrouter.ads.ad import Ad
from evrouter.ads.job import JobId
from evrouter.concurrency.tasks import Tasks
from evrouter.daemon.configuration import Configuration
from evrouter.pairs.notification import Mail, completion_mail
from evrouter.processes.accounts import AccountError, condor_account
from evrouter.processes.program import run_program
from evrouter.processes.spawner import Spawner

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
