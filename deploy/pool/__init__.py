"""A throw-away HTCondor pool on the loopback interface, for tests, the demo and benchmarks."""

from deploy.pool.errors import PoolError
from deploy.pool.pool import Pool
from deploy.pool.releases import find_condor, find_condor23
from deploy.pool.router import Router
from deploy.pool.waiting import wait_until

__all__ = ["Pool", "PoolError", "Router", "find_condor", "find_condor23", "wait_until"]
