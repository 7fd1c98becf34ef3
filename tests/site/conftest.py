"""Builds the packages once, and boots a new site for each test or module that asks."""

import fcntl
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.harness.accounts import is_root
from tests.site.host import Host
from tests.site.image import find_image, python_of
from tests.support.manual import DOCS, commands

_BOOTED = []


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.timeout(900))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += [("The site's logs", host.logs()) for host in _BOOTED]
    return report


@pytest.fixture(scope="session")
def image():
    if not is_root():
        pytest.exit("The test site needs root, to make namespaces.", returncode=1)
    return find_image()


@pytest.fixture(scope="session")
def build(tmp_path_factory, testrun_uid):
    """Runs the install guide's `make` with more arguments, and returns the packages' folder."""

    def run(*arguments):
        # The run's workers share the folder, and the first to ask fills it.
        name = "-".join((testrun_uid, *arguments)).replace("=", "-")
        folder = tmp_path_factory.getbasetemp().parent / name
        make = commands("install.md")["1. Install the package"][0].split()
        make += [f"VENV={sys.prefix}", f"DIST={folder}", *arguments]
        with open(f"{folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not any(folder.glob("*.rpm")):
                # Installed files must be readable by all, however strict their builder is.
                subprocess.run(make, cwd=DOCS.parent, check=True, umask=0o077)
        return folder

    return run


@pytest.fixture(scope="session")
def for_the_site(image):
    return f"DEB_PYTHON={python_of(image)}", f"RPM_PYTHON={python_of(image)}"


@pytest.fixture(scope="session")
def packages(build, for_the_site):
    return build(*for_the_site)


@pytest.fixture(scope="session")
def boot(image, packages):
    """A CE with the stock router, in front of "condor" or "slurm". Root's home has the packages."""
    source = Path(os.environ["EVROUTER_TEST_CE_SOURCE"])

    @contextmanager
    def site(batch, **shared):
        with Host(image, ce=source, packages=packages, **shared) as host:
            host.run(f"/srv/inside/setup.sh {batch}")
            host.run("cp /srv/packages/* .")
            host.wait_for_ce()
            _BOOTED.append(host)
            try:
                yield host
            finally:
                _BOOTED.remove(host)

    return site
