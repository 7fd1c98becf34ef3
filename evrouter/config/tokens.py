"""The IDTOKENs that the router creates and sends along with jobs."""

from dataclasses import dataclass
from pathlib import Path

from evrouter.ads.expression import Expression
from evrouter.ads.long_form import parse_long_form
from evrouter.ads.parsing import ExpressionError
from evrouter.config.macro_functions import split_list
from evrouter.config.values import Values
from evrouter.errors import ConfigError


@dataclass(frozen=True)
class Token:
    name: str
    path: Path
    subject: str
    key: str | None
    scopes: tuple[str, ...]
    lifetime: int | None
    owner: str | None


def read_tokens(values: Values) -> tuple[Token, ...]:
    return tuple(_read(values, name) for name in values.names("JOB_ROUTER_CREATE_IDTOKEN_NAMES"))


def _read(values: Values, name: str) -> Token:
    setting = f"JOB_ROUTER_CREATE_IDTOKEN_{name}"
    body = values.text(setting)
    if body is None:
        raise ConfigError(f"JOB_ROUTER_CREATE_IDTOKEN_NAMES lists {name}, but {setting} is not set")
    try:
        ad = parse_long_form(body)
    except ExpressionError as error:
        raise ConfigError(f"{setting} ({values.config.origin(setting)}): {error}") from None

    def text(attribute: str) -> str | None:
        value = Expression(attribute).evaluate(ad)
        return value if isinstance(value, str) and value else None

    folder = text("dir") or values.text("SEC_TOKEN_DIRECTORY")
    if folder is None:
        raise ConfigError(f"{setting} needs a dir, as SEC_TOKEN_DIRECTORY is not set")
    lifetime = Expression("lifetime").evaluate(ad)
    return Token(
        name=name,
        # The manual says `file`, and the stock router reads `filename`.
        path=Path(folder, text("filename") or text("file") or name),
        subject=text("sub") or name,
        key=text("kid"),
        scopes=tuple(split_list(text("scope"))),
        lifetime=int(lifetime) if isinstance(lifetime, int | float) else None,
        owner=text("owner"),
    )
