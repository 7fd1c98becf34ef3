"""A throw-away HTCondor pool on the loopback interface, for tests, the demo and benchmarks."""

from tests.harness.errors import PoolError
from tests.harness.pool import Pool
from tests.harness.releases import find_condor, find_condor23
from tests.harness.router import Router
from tests.harness.waiting import wait_until

__all__ = ["Pool", "PoolError", "Router", "find_condor", "find_condor23", "wait_until"]
