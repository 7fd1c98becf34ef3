"""How converted routes meet the pre- and post-route transforms.

Those never ran for a bracketed route of JOB_ROUTER_ENTRIES, which had JOB_ROUTER_DEFAULTS instead.
HTCondor-CE ships its rules in both forms, and the transforms would overwrite what a route made.
"""

import re
from collections.abc import Iterator

from evrouter.classad.ad import Ad
from evrouter.classad.structure import references
from evrouter.config.macros import without_macros
from evrouter.config.table import ConfigTable
from evrouter.errors import ConfigError
from evrouter.routes.language.statements import Command, TransformError, flatten
from evrouter.routes.old_syntax.bracketed import constant, statements
from evrouter.routes.old_syntax.definition import PRESENT_VALUE, Definition
from evrouter.routes.route import SETTINGS
from evrouter.routes.table import POST_ROUTE_NAMES, PRE_ROUTE_NAMES, load_shared_transform

CE_DEFAULTS = "JOB_ROUTER_DEFAULTS_GENERATED"
_SKIP = "SkipPostRouteTransforms"
_SAVED = "BeforePreRoute_"
_VARIABLE = re.compile(r'("?)\$\((\w+)[:)]')
_READS = re.compile(r"(?:SET|EVALSET|COPY) ")
_ROUTE_SETTINGS = {name.lower() for name in SETTINGS}
# What HTCondor-CE's defaults gave every job, and its transforms do not.
_ONLY_IN_DEFAULTS = re.compile(
    r"\b(?:(?:remote_)?Original(?:Cpus|Memory|GPUs)|orig_Request(?:Cpus|GPUs)"
    r"|(?:remote|batch)_queue)\b",
    re.IGNORECASE,
)


def pass_over(config: ConfigTable) -> tuple[list[str], list[Definition]]:
    """The lines that open each converted route, and the settings that make them work.

    Other routes keep the transforms. Each is wrapped, not copied, so a package can still update it.
    """
    opening, definitions = [], []
    if post_route := config.get_list(POST_ROUTE_NAMES):
        opening.append(f"{_SKIP} = true")
        notes = ["The post-route transforms go on passing over the converted routes."]
        for name in post_route:
            lines = [f"if ! defined {_SKIP}", f"  {PRESENT_VALUE}", "endif"]
            definitions.append(Definition(f"JOB_ROUTER_TRANSFORM_{name}", lines, notes))
            notes = []
    if changed := _changed_before_the_route(config):
        opening += [
            "# Take back what the pre-route transforms did.",
            f"DELETE /{changed}/",
            rf"RENAME /^{_SAVED}(.+)/ \1",
        ]
        forget = f"DELETE /^{_SAVED}/"
        definitions += [
            Definition(
                "JOB_ROUTER_TRANSFORM_SaveForConverted",
                [forget, rf"COPY /{changed}/ {_SAVED}\0"],
                ["A pre-route transform cannot know the route, so what it changes is saved."],
            ),
            Definition("JOB_ROUTER_TRANSFORM_ForgetSaved", forget),
            Definition(PRE_ROUTE_NAMES, f"SaveForConverted {PRESENT_VALUE}"),
            Definition(POST_ROUTE_NAMES, f"ForgetSaved {PRESENT_VALUE}"),
        ]
    return opening, definitions


def _changed_before_the_route(config: ConfigTable) -> str | None:
    """A pattern that matches the whole name of each attribute that those transforms may change."""
    names, patterns = [], []
    for line in _commands(config, PRE_ROUTE_NAMES):
        if line.keyword in ("COPY", "RENAME"):
            names.append(re.sub(r"\\[0-9]|[^\w]", ".*", without_macros(line.argument, "*")))
        if line.keyword not in ("COPY", "EVALMACRO"):
            if line.pattern:
                patterns.append(f".*(?:{line.name}).*")
            else:
                names.append(re.escape(line.name))
    choices = "|".join(dict.fromkeys(names + patterns))
    return f"^(?!{_SAVED})(?:{choices})$" if choices else None


def _commands(config: ConfigTable, listing: str) -> Iterator[Command]:
    for name in config.get_list(listing):
        try:
            body = load_shared_transform(config, listing, name).body
        except TransformError as error:
            raise ConfigError(f"cannot convert the routes: {error}") from None
        yield from (line for line in flatten(body) if isinstance(line, Command))


def replace_the_defaults(config: ConfigTable) -> bool:
    """Whether this is an HTCondor-CE so new that its rules exist only as transforms."""
    return bool(config.raw("HTCondorCEVersion")) and not config.raw(CE_DEFAULTS)


def with_token_copies(job: Ad) -> Ad:
    """The defaults gave a route these, as the transforms do."""
    names = (f"AuthToken{each}" for each in ("Subject", "Issuer", "Groups", "Scopes", "Id"))
    return job.with_values({f"orig_{name}": value for name in names if (value := job.get(name))})


def for_transforms(config: ConfigTable, route: Ad) -> Iterator[str]:
    """A route's statements, with each value that the defaults read handed to the transforms.

    The defaults read attributes such as `default_maxMemory`. The transforms read variables.
    """
    is_in_quotes = {
        name: bool(quote)
        for line in _commands(config, POST_ROUTE_NAMES)
        for quote, name in _VARIABLE.findall(line.argument)
        if name.lower() not in _ROUTE_SETTINGS
    }
    route = route.with_values(
        {f"eval_set_{n}": n for n in is_in_quotes if n in route and f"eval_set_{n}" not in route}
    )
    for line in statements(route):
        is_universe = line.startswith("UNIVERSE ")
        yield f"TargetUniverse = {constant(route, 'TargetUniverse')}" if is_universe else line
    for name, quoted in is_in_quotes.items():
        if f"set_{name}" in route or f"eval_set_{name}" in route:
            yield f"EVALMACRO {name} MY.{name}" if quoted else f"{name} = MY.{name}"


def lost_attributes(config: ConfigTable, route: str, lines: list[str]) -> Iterator[str]:
    for name in dict.fromkeys(_ONLY_IN_DEFAULTS.findall("\n".join(lines))):
        yield f"route {route} uses {name}, which belonged to the defaults that HTCondor-CE dropped"
    values = [line.split(maxsplit=2) for line in lines if _READS.match(line)]
    texts = [words[1] if words[0] == "COPY" else words[-1] for words in values]
    read = {found.name: "" for text in texts for found in references(text)}
    for line in _commands(config, PRE_ROUTE_NAMES):
        for name in read if line.keyword in ("RENAME", "DELETE") else ():
            is_named = line.pattern and any(True for _ in line.pattern.matches([(name, "")]))
            if is_named or name.lower() == line.name.lower():
                yield f"route {route} reads {name}, which a transform takes away ({line.where})"
