"""The IDTOKENs that the router creates and sends along with jobs."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import ExpressionError, parse_long_form
from evrouter.config.findings import Finding, error
from evrouter.config.macro_functions import split_list
from evrouter.config.values import SettingReader
from evrouter.errors import ConfigError

_NAMES = "JOB_ROUTER_CREATE_IDTOKEN_NAMES"


@dataclass(frozen=True)
class Token:
    name: str
    path: Path
    command: tuple[str, ...]  # that prints it
    owner: str | None


class Tokens(NamedTuple):
    sound: tuple[Token, ...]
    # By lower-case name. Such a token costs only the jobs that need it.
    broken: dict[str, Finding]


def read_tokens(values: SettingReader) -> Tokens:
    sound, broken = [], {}
    for name in values.names(_NAMES):
        try:
            sound.append(_read(values, name))
        except ConfigError as failure:
            broken[name.lower()] = error(None, values.config.origin(_NAMES), str(failure))
    return Tokens(tuple(sound), broken)


def _read(values: SettingReader, name: str) -> Token:
    setting = f"JOB_ROUTER_CREATE_IDTOKEN_{name}"
    body = values.text(setting)
    if body is None:
        raise ConfigError(f"{_NAMES} lists {name}, but {setting} is not set")
    try:
        ad = parse_long_form(body)
    except ExpressionError as failure:
        raise ConfigError(f"{setting}: {failure}") from None

    def text(attribute: str) -> str | None:
        value = Evaluator().scalar(Expression(attribute), ad)
        return value if isinstance(value, str) and value else None

    folder = text("dir") or values.text("SEC_TOKEN_DIRECTORY")
    if folder is None:
        raise ConfigError(f"{setting} needs a dir, as SEC_TOKEN_DIRECTORY is not set")
    lifetime = Evaluator().scalar(Expression("lifetime"), ad)
    command = [f"{values.text('BIN')}/condor_token_create", "-identity", text("sub") or name]
    command += ["-key", key] if (key := text("kid")) else []
    command += (
        ["-lifetime", str(int(lifetime))] if lifetime and not isinstance(lifetime, str) else []
    )
    command += [word for scope in split_list(text("scope")) for word in ("-authz", scope)]
    # The manual says `file`, and the stock router reads `filename`.
    path = Path(folder, text("filename") or text("file") or name)
    return Token(name, path, tuple(command), text("owner"))
