"""`condor_wait` and DAGMan follow logs that the schedd began and evrouter's writer continues."""

from functools import partial

import pytest

from evrouter.classad.job import JobId
from evrouter.config.user_logs import Locking
from evrouter.userlog.append import append_all
from evrouter.userlog.events import Kind
from tests.harness import Pool, wait_until
from tests.support.events import Format, entries_of
from tests.support.factories import MakePool

# condor_wait 23.9 reads only the first event of a JSON log, even of one that HTCondor wrote.
FORMATS = [
    pytest.param(each, id=each.name, marks=[] if each is Format.JSON else [pytest.mark.main_path])
    for each in Format
]


def write(pool: Pool, job: str, *kinds: Kind, once: bool = False, **values: str) -> None:
    job_id, ad = JobId.parse(job), pool.raw(job) | values
    assert job_id
    batch = [entry for kind in kinds for entry in entries_of(kind, job_id, ad, once=once)]
    assert set(append_all(batch, Locking())) == {None}


@pytest.mark.parametrize("log_format", FORMATS)
def test_condor_wait(make_pool: MakePool, log_format: Format) -> None:
    pool = make_pool()
    log = pool.home() / "jobs.log"
    description = f"executable = /bin/true\nlog = {log}\nMY.UserLogUseXML = {log_format.value}"
    finished, removed, removed_by_schedd = pool.submit(description, count=3)
    write(pool, finished, Kind.EXECUTE, Kind.EVICT, Kind.HOLD, Kind.TERMINATE, ExitCode="0")
    write(pool, removed, Kind.ABORT, RemoveReason='"<b> & \\"c\\""')
    ad = pool.raw(removed_by_schedd)
    pool.run("condor_rm", removed_by_schedd)
    assert "All jobs done" in pool.run("condor_wait", "-wait", "30", log).stdout

    before = log.read_bytes()
    write(pool, finished, Kind.TERMINATE, once=True)
    write(pool, removed_by_schedd, Kind.ABORT, once=True, **ad)
    assert log.read_bytes() == before


@pytest.mark.main_path
def test_dagman_sees_success_and_failure(make_pool: MakePool) -> None:
    pool = make_pool()
    home = pool.home()
    (home / "node.sub").write_text(
        "executable = /bin/true\nlog = node.log\nlog_xml = true\nqueue\n"
    )
    (home / "two.dag").write_text("JOB A node.sub\nJOB B node.sub\nPARENT A CHILD B\n")
    pool.run("condor_submit_dag", "two.dag", user=pool.users[0])
    for node, exit_code in (("A", "0"), ("B", "3")):
        [ad] = wait_until(partial(pool.jobs, f'DAGNodeName == "{node}"'), 60)
        write(pool, f"{ad['ClusterId']}.0", Kind.EXECUTE, Kind.TERMINATE, ExitCode=exit_code)
    output = home / "two.dag.dagman.out"
    wait_until(lambda: "EXITING WITH STATUS 1" in output.read_text(), 60)
    assert "failed with status 3" in output.read_text()
    assert "BAD EVENT" not in output.read_text()
