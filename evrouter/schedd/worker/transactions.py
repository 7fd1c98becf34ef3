"""Write batches of edits and new copies in short transactions. Blocking: for workers only."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, takewhile
from typing import TypeVar

import htcondor2

from evrouter.classad.ad import quote
from evrouter.classad.attributes import ROUTED_TO
from evrouter.classad.edit import Answer, Edit, NewCopy, Verdict, flush
from evrouter.classad.job import JobId
from evrouter.classad.parsing import is_same
from evrouter.errors import CallError, NotConnectedError
from evrouter.schedd.worker.clusters import Cluster, in_cluster_order
from evrouter.schedd.worker.qmgmt import NoSuchJobError, RefusedError, Transaction
from evrouter.schedd.worker.queries import Address, connect, twice

Item = TypeVar("Item")
# Writes and commits at least the first item that it is given, and has an answer for each of those.
Write = Callable[[Transaction, Iterator[Item]], list[Answer]]

_DONE = Answer(Verdict.DONE)
# What one transaction should take of the schedd, in seconds, and the least time spent filling one.
_AIM, _LEAST = 0.03, 0.005
# For each kind of write, the share of the last transaction that came before its commit.
_share_before_commit: dict[object, float] = {}


def edit(address: Address, batch: list[Edit]) -> list[Answer]:
    # Sorted, so that the connection's rights change once at most.
    order = sorted(range(len(batch)), key=lambda index: batch[index].as_owner)
    edits = [batch[index] for index in order]
    answers = _in_transactions(address, edits, _write_edits)
    for index, (each, answer) in enumerate(zip(edits, answers, strict=True)):
        if answer.verdict is Verdict.REFUSED and each.best_effort:
            [rest] = _in_transactions(address, [each], _write_what_is_allowed)
            answers[index] = Answer(rest.verdict, answer.refusal)
    done = [e for e, answer in zip(edits, answers, strict=True) if answer.verdict is Verdict.DONE]
    # Only after the commit: the job's history record is written at once, from the committed ad.
    _in_transactions(address, [each.job for each in done if each.destroy], _destroy)
    _remove(address, [each for each in done if each.remove_reason])
    return _in_original_order(order, answers)


def submit(address: Address, copies: list[NewCopy]) -> list[Answer]:
    order, connections = in_cluster_order(copies), Transaction.connections
    try:
        return _submit(address, copies, order)
    except CallError as error:
        raise (
            NotConnectedError(str(error)) if connections == Transaction.connections else error
        ) from None


def _submit(address: Address, copies: list[NewCopy], order: list[int]) -> list[Answer]:
    answers = _in_transactions(address, [copies[i] for i in order], _write_copies)
    if any(answer.verdict is Verdict.REFUSED for answer in answers):
        with Transaction(address.sinful):
            pass  # left open, so that the schedd forgets the clusters that were never committed
    if any(answer.copy for answer in answers):
        with contextlib.suppress(htcondor2.HTCondorException):
            connect(address).reschedule()
    return _in_original_order(order, answers)


def _in_transactions(address: Address, items: Sequence[Item], write: Write[Item]) -> list[Answer]:
    """A refusal undoes a whole transaction, so its items are tried again in ever smaller groups."""
    answers: list[Answer] = []
    most = len(items)
    while group := items[len(answers) : len(answers) + most]:
        try:
            answers += _in_one_transaction(address, group, write)
            most *= 2
        except RefusedError as refusal:
            most = max(len(group) // 2, 1)
            if len(group) == 1:
                answers.append(Answer(Verdict.REFUSED, str(refusal)))
    return answers


def _in_one_transaction(
    address: Address, items: Sequence[Item], write: Write[Item]
) -> list[Answer]:
    """Write the first items: as many as there is time for."""
    with Transaction(address.sinful) as transaction:
        started = time.monotonic()
        deadline = started + max(_AIM * _share_before_commit.get(write, 0.5), _LEAST)
        in_time = (each for n, each in enumerate(items) if not n or time.monotonic() < deadline)
        answers = write(transaction, in_time)
        if (ended := time.monotonic()) > deadline:
            _share_before_commit[write] = 1 - transaction.last_commit_took / (ended - started)
        return answers


def _write_edits(transaction: Transaction, edits: Iterator[Edit]) -> list[Answer]:
    answers, as_owner = [], False
    for each in edits:
        if each.as_owner != as_owner:
            as_owner = each.as_owner
            transaction.allow_protected_attributes(not as_owner)
        answer = _check(transaction, each)
        if answer is _DONE:
            transaction.set(each.job, each.values)
        answers.append(answer)
    transaction.commit()
    return answers


def _write_what_is_allowed(transaction: Transaction, edits: Iterator[Edit]) -> list[Answer]:
    [each] = edits
    transaction.allow_protected_attributes(not each.as_owner)
    answer = _check(transaction, each)
    for name, value in each.values.items() if answer is _DONE else ():
        with contextlib.suppress(RefusedError):
            transaction.set(each.job, {name: value}, wait=True)
    transaction.commit()
    return [answer]


def _check(transaction: Transaction, edit: Edit) -> Answer:
    try:
        # One read at least, as a write to a job that has left would fail the whole transaction.
        for name, expected in (edit.expect or {"ProcId": str(edit.job.proc)}).items():
            if not is_same(transaction.get(edit.job, name), expected):
                # The change may be one that the schedd has yet to write to its log.
                transaction.set(edit.job, flush(edit.job).values)
                return Answer(Verdict.CONFLICT)
    except NoSuchJobError:
        return Answer(Verdict.NO_SUCH_JOB)
    return _DONE


def _write_copies(transaction: Transaction, copies: Iterator[NewCopy]) -> list[Answer]:
    """A commit for each cluster: a schedd completes the ads of a transaction's last one only."""
    answers: list[Answer] = []
    cluster: Cluster | None = None
    first, committed = next(copies), 0
    transaction.act_as(first.user)
    try:
        for copy in takewhile(lambda each: each.user == first.user, chain([first], copies)):
            if cluster and not cluster.admits(copy):
                transaction.commit(durable=False)
                cluster, committed = None, len(answers)
                transaction.begin_next()
            answer = _check(transaction, copy.link) if copy.link else _DONE
            if answer is _DONE:
                cluster = cluster or Cluster(transaction.new_cluster(), copy)
                answer = Answer(Verdict.DONE, copy=_add(transaction, cluster, copy))
            answers.append(answer)
        if cluster or not committed:
            transaction.commit()
            return answers
    except RefusedError:
        if not committed:
            raise
    # The rest is tried again, once what has been committed is durable.
    transaction.abort()
    transaction.begin_next()
    last = [answer.copy for answer in answers[:committed] if answer.copy][-1]
    transaction.set(last, flush(last).values)
    transaction.commit()
    return answers[:committed]


def _add(transaction: Transaction, cluster: Cluster, copy: NewCopy) -> JobId:
    job = transaction.new_proc(cluster.number)
    if job.proc == 0:
        transaction.set(JobId(cluster.number, -1), cluster.values)
    transaction.set(job, cluster.values_of(job, copy))
    if copy.link:
        transaction.set(copy.link.job, copy.link.values | {ROUTED_TO: quote(str(job))})
    return job


def _destroy(transaction: Transaction, jobs: Iterator[JobId]) -> list[Answer]:
    """Outside a transaction, so that the schedd commits each by itself.

    If one were rolled back, the schedd would go on counting the job as gone. It would then delete
    the cluster's ad while other jobs still need it.
    """
    transaction.commit()
    answers = []
    for job in jobs:
        transaction.destroy(job)
        answers.append(_DONE)
    return answers


def _remove(address: Address, edits: list[Edit]) -> None:
    """Only this command stops a running job, and it cannot be part of a transaction."""
    for reason in {each.remove_reason for each in edits}:
        jobs = [str(each.job) for each in edits if each.remove_reason == reason]
        # The bindings drop a reason that is not part of a tuple.
        result = twice(connect(address).act, htcondor2.JobAction.Remove, jobs, (reason, 0))
        if result is None or result["TotalPermissionDenied"]:
            raise CallError("the schedd refused to remove a job")


def _in_original_order(order: list[int], answers: list[Answer]) -> list[Answer]:
    by_index = dict(zip(order, answers, strict=True))
    return [by_index[index] for index in range(len(order))]
