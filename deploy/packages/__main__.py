"""Builds a .deb with dpkg-deb, or an .rpm with rpmbuild, for x86-64."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from argparse import ArgumentParser, Namespace
from pathlib import Path

from deploy.packages import tree

_HERE = Path(__file__).parent
_TOOLS = {"deb": "dpkg-deb", "rpm": "rpmbuild"}
_ZSH_FOLDERS = {"deb": "vendor-completions", "rpm": "site-functions"}


def main() -> None:
    options = _options()
    if not shutil.which(tool := _TOOLS[options.format]):
        sys.exit(f"Building the .{options.format} needs {tool} on PATH.")
    project = tomllib.loads((tree.ROOT / "pyproject.toml").read_text())["project"]
    os.umask(0o022)
    options.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        files = Path(work, "tree")
        zsh_folder = _ZSH_FOLDERS[options.format]
        tree.fill(files, project["version"], options.python, options.bindings, zsh_folder)
        fields = {
            "version": project["version"],
            # So that a build with newer bindings counts as an upgrade.
            "release": f"{options.release}.htcondor{options.bindings}",
            "summary": project["description"],
            "python": options.python,
            "tree": str(files),
            "kilobytes": str(sum(path.lstat().st_size for path in files.rglob("*")) // 1024),
            "scriptlets": (_HERE / "scriptlets.sh").read_text(),
        }
        build = _deb if options.format == "deb" else _rpm
        print(build(files, fields, options.output))


def _options() -> Namespace:
    parser = ArgumentParser(prog="python -m deploy.packages", description=__doc__)
    parser.add_argument("format", choices=_TOOLS)
    parser.add_argument("--python", type=_series, required=True, help="the host's Python")
    parser.add_argument("--bindings", type=_series, required=True, help="the series of htcondor")
    parser.add_argument("--release", type=int, required=True, help="the number of this build")
    parser.add_argument("--output", type=Path, required=True)
    return parser.parse_args()


def _series(text: str) -> str:
    if not re.fullmatch(r"[0-9]+\.[0-9]+", text):
        raise ValueError(text)
    return text


def _deb(files: Path, fields: dict[str, str], output: Path) -> Path:
    (files / "DEBIAN").mkdir()
    for template in (_HERE / "deb").iterdir():
        _write(template, files / "DEBIAN", fields).chmod(0o755)
    package = output / "evrouter_{version}-{release}_amd64.deb".format_map(fields)
    _quietly("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", files, package)
    return package


def _rpm(files: Path, fields: dict[str, str], output: Path) -> Path:
    spec = _write(_HERE / "rpm/evrouter.spec", files.parent, fields)
    work = files.parent / "rpmbuild"
    _quietly("rpmbuild", "-bb", "--target", "x86_64", "--define", f"_topdir {work}", spec)
    [package] = work.glob("RPMS/*/*.rpm")
    return Path(shutil.copy(package, output))


def _write(template: Path, folder: Path, fields: dict[str, str]) -> Path:
    """Copy `template` with each `@field@` filled in."""
    path = folder / template.name
    path.write_text(re.sub(r"@([a-z]+)@", lambda field: fields[field[1]], template.read_text()))
    return path


def _quietly(*command: str | Path) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout}")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)  # The tool has said why.
