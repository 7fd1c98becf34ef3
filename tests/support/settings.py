"""Settings for tests that need no pool."""

from evrouter.config.settings import read_settings
from evrouter.config.table import ConfigTable


def settings(**values):
    required = {"JOB_ROUTER_NAME": "jobrouter", "JOB_ROUTER_LOCK": "/lock"}
    return read_settings(ConfigTable.of(required | values))
