"""The IDTOKENs that the router creates and sends along with jobs."""

from dataclasses import dataclass
from pathlib import Path

from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import ExpressionError, parse_long_form
from evrouter.config.macro_functions import split_list
from evrouter.config.values import SettingReader
from evrouter.errors import ConfigError


@dataclass(frozen=True)
class Token:
    name: str
    path: Path
    command: tuple[str, ...]  # that prints it
    owner: str | None


def read_tokens(values: SettingReader) -> tuple[Token, ...]:
    return tuple(_read(values, name) for name in values.names("JOB_ROUTER_CREATE_IDTOKEN_NAMES"))


def _read(values: SettingReader, name: str) -> Token:
    setting = f"JOB_ROUTER_CREATE_IDTOKEN_{name}"
    body = values.text(setting)
    if body is None:
        raise ConfigError(f"JOB_ROUTER_CREATE_IDTOKEN_NAMES lists {name}, but {setting} is not set")
    try:
        ad = parse_long_form(body)
    except ExpressionError as error:
        raise ConfigError(f"{setting} ({values.config.origin(setting)}): {error}") from None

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
