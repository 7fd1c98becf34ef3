"""Fixtures that run real HTCondor pools and real routers."""

import os
import signal
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import hypothesis
import pytest

import evrouter.classad.host_pcre2  # noqa: F401 (before any test imports the bindings)
from tests.harness import Pool, Router, find_condor, find_condor23
from tests.harness.accounts import is_root
from tests.harness.programs import find_prometheus
from tests.support.factories import MakePool, StartRouter

# Title and reader of each log to show if the test fails.
_LOGS = pytest.StashKey[list[tuple[str, Callable[[], str]]]]()
_LOG_LINES_SHOWN = 80


def pytest_configure() -> None:
    # The bindings read a configuration when imported: it must not be the site's.
    for name in list(os.environ):
        if name.upper().startswith("_CONDOR_"):
            del os.environ[name]
    os.environ["CONDOR_CONFIG"] = "ONLY_ENV"
    # A shell starts a background job with SIGINT ignored, which the commands would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # A busy machine must fail no test, and a run must be repeatable.
    hypothesis.settings.register_profile("tests", deadline=None, derandomize=True)
    hypothesis.settings.load_profile("tests")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not is_root():
        impossible = [item for item in items if item.get_closest_marker("two_accounts")]
        config.hook.pytest_deselected(items=impossible)
        items[:] = [item for item in items if item not in impossible]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and report.when != "teardown":
        for title, read in item.stash.get(_LOGS, []):
            report.sections.append((title, "\n".join(read().splitlines()[-_LOG_LINES_SHOWN:])))
    return report


@pytest.fixture(scope="session")
def condor() -> Path:
    """The `RELEASE_DIR` of the HTCondor under test."""
    return find_condor()


@pytest.fixture(scope="session")
def condor23() -> Path:
    return find_condor23()


@pytest.fixture(scope="session", autouse=True)
def _monitoring_tools(request: pytest.FixtureRequest) -> None:
    """Put Prometheus on `PATH`, if the run includes tests of the deployment files."""
    folder = Path(__file__).with_name("deploy")
    if any(item.path.is_relative_to(folder) for item in request.session.items):
        os.environ["PATH"] += f"{os.pathsep}{find_prometheus()}"


@pytest.fixture
def make_pool(condor: Path, request: pytest.FixtureRequest) -> Iterator[MakePool]:
    logs = request.node.stash.setdefault(_LOGS, [])
    with ExitStack() as stack:

        def make(config: str = "", startds: int = 0, release: Path | None = None) -> Pool:
            pool = stack.enter_context(Pool(release or condor, config, startds))
            logs.append((f"SchedLog of {pool.dir}", pool.daemon_log))
            return pool

        yield make


@pytest.fixture
def start_router(make_pool: MakePool, request: pytest.FixtureRequest) -> Iterator[StartRouter]:
    """Depends on `make_pool` so that routers stop before their pools do."""
    logs = request.node.stash.setdefault(_LOGS, [])
    with ExitStack() as stack:

        def start(
            pool: Pool,
            *args: str,
            wait: bool = True,
            env: Mapping[str, str] | None = None,
            program: Path | None = None,
        ) -> Router:
            router = Router(pool, *args, env=env, program=program)
            stack.callback(_stop_and_check, router)
            logs.append((f"evrouter at {router.address}", lambda: router.log))
            router.start(wait)
            return router

        yield start


def _stop_and_check(router: Router) -> None:
    if router.running:
        router.stop()
    if "Traceback" in router.log:
        pytest.fail(f"evrouter logged a traceback:\n{router.log}", pytrace=False)
