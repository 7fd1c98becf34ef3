"""Errors that an administrator can act on. They are shown as one message, with no traceback."""


class EvrouterError(Exception):
    """The message names the cause."""


class ConfigError(EvrouterError):
    """The configuration cannot be read, or a setting has a value that cannot be used."""


class MacroError(EvrouterError):
    """Macros refer to each other, or grow beyond reason."""


class CallError(EvrouterError):
    """A worker's call failed. It may have had its effect all the same."""


class DeniedError(CallError):
    """A schedd does not accept the daemon's credentials."""


class NotConnectedError(CallError):
    """No connection to a schedd was made, so the call has had no effect."""
