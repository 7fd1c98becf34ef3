"""Settings and routes, without a configuration file."""

from evrouter.classad.evaluator import Evaluator
from evrouter.config.settings import read_settings
from evrouter.config.table import ConfigTable
from evrouter.routes.configuration import Configuration, Context

_REQUIRED = {"JOB_ROUTER_NAME": "jobrouter", "JOB_ROUTER_LOCK": "/lock"}


def settings(**values):
    return read_settings(ConfigTable.of(_REQUIRED | values))


def configuration(**values):
    return Configuration(ConfigTable.of(_REQUIRED | values))


def context(current, evaluator=None, now=0):
    return Context(current.settings, current.table, evaluator or Evaluator(), now)
