"""Man pages and shell completion, made from the click commands."""

import gzip
import inspect
from collections.abc import Iterator
from pathlib import Path

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete
from click_man.core import generate_man_page

from evrouter.cli.main import main

PROGRAMS = ("evrouter", "condor_ce_evrouter")
_ON_A_CE = "On an HTCondor-CE, run any command as condor_ce_evrouter COMMAND."
_MANUAL = "The manual is in /usr/share/doc/evrouter/docs."


def write_man_pages(folder: Path, version: str) -> None:
    folder.mkdir(parents=True)
    top = _for_roff(main, click.Context(main), _ON_A_CE, _MANUAL)
    for context in _contexts(click.Context(top, info_name="evrouter")):
        page = generate_man_page(context, version=version)
        name = context.command_path.replace(" ", "-")
        (folder / f"{name}.1.gz").write_bytes(gzip.compress(page.encode(), mtime=0))
    (folder / "condor_ce_evrouter.1.gz").symlink_to("evrouter.1.gz")


def write_completion(share: Path, zsh_folder: str) -> None:
    for program in PROGRAMS:
        for shell, path in (
            (BashComplete, share / "bash-completion/completions" / program),
            (FishComplete, share / "fish/vendor_completions.d" / f"{program}.fish"),
            (ZshComplete, share / "zsh" / zsh_folder / f"_{program}"),
        ):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(shell(main, {}, program, "_EVROUTER_COMPLETE").source())


def _contexts(context: click.Context) -> Iterator[click.Context]:
    yield context
    if isinstance(context.command, click.Group):
        for name, command in context.command.commands.items():
            yield from _contexts(click.Context(command, context, name))


def _for_roff(command: click.Command, context: click.Context, *more: str) -> click.Group:
    """A copy for click-man, which loads no command, drops the epilog and escapes nothing."""
    parts = [inspect.cleandoc(text) for text in (command.help, command.epilog, *more) if text]
    paragraphs = "\n\n".join(parts).replace("\\", r"\e").split("\n\n")
    copy = click.Group(
        command.name,
        params=command.params,
        help="\n\n".join(map(_paragraph, paragraphs)),
        short_help=command.get_short_help_str(limit=200),
        subcommand_metavar=getattr(command, "subcommand_metavar", " "),
    )
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if (inner := command.get_command(context, name)) and not inner.hidden:
                copy.add_command(_for_roff(inner, context), name)
    return copy


def _paragraph(text: str) -> str:
    """click marks a paragraph whose lines must stay as they are with a backspace."""
    lines = "\n".join(rf"\&{line}" for line in text.removeprefix("\b\n").splitlines())
    return f".nf\n{lines}\n.fi" if text.startswith("\b") else lines
