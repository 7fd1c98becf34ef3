"""The files that a package installs, laid out in a folder as they will be on the host."""

import shutil
import subprocess
import sys
from pathlib import Path

from deploy.packages import shell_help

ROOT = Path(__file__).parents[2]
_HERE = Path(__file__).parent
_UV = [sys.executable, "-m", "uv", "--quiet"]
_SKIPPED = shutil.ignore_patterns("__pycache__", "*.test.yml")


def fill(tree: Path, version: str, python: str, bindings: str, zsh_folder: str) -> None:
    _program(tree, python, bindings)
    _settings(tree)
    _manual(tree / "usr/share/doc/evrouter")
    shell_help.write_man_pages(tree / "usr/share/man/man1", version)
    shell_help.write_completion(tree / "usr/share", zsh_folder)
    # Whatever the builder's umask: root runs these files, and every user reads them.
    subprocess.run(["chmod", "-R", "u=rwX,go=rX,a-s", tree], check=True)


def _program(tree: Path, python: str, bindings: str) -> None:
    """A virtual environment of the host's Python, which the builder need not have."""
    venv = tree / "opt/evrouter"
    libraries = venv / f"lib/python{python}/site-packages"
    install = [*_UV, "pip", "install", "--target", str(libraries), "--link-mode", "copy"]
    install += ["--python", sys.executable, "--reinstall-package", "evrouter"]
    install += ["--python-version", python, "--python-platform", "x86_64-manylinux_2_28"]
    subprocess.run([*install, ROOT, f"htcondor=={bindings}.*"], check=True)
    # These name the builder's own folders.
    shutil.rmtree(libraries / "bin")
    for note in libraries.glob("evrouter-*.dist-info/direct_url.json"):
        note.unlink()

    (venv / "pyvenv.cfg").write_text("home = /usr/bin\ninclude-system-site-packages = false\n")
    (venv / "bin").mkdir()
    (venv / "bin/python").symlink_to(f"/usr/bin/python{python}")
    (tree / "usr/bin").mkdir(parents=True)
    for program in shell_help.PROGRAMS:
        shutil.copy(_HERE / program, venv / "bin")
        (tree / "usr/bin" / program).symlink_to(f"/opt/evrouter/bin/{program}")


def _settings(tree: Path) -> None:
    """HTCondor reads none of these folders, so installing changes no router."""
    share = tree / "usr/share/evrouter"
    for source in (ROOT / "deploy").iterdir():
        if source.name not in ("packages", "systemd", "__pycache__"):
            shutil.copytree(source, share / source.name, ignore=_SKIPPED)
    for name in ("dashboards", "provisioning"):
        shutil.copytree(ROOT / "grafana" / name, share / "grafana" / name)
    shutil.copytree(ROOT / "deploy/systemd", tree / "usr/lib/systemd/system")
    (tree / "etc/evrouter").mkdir(parents=True)


def _manual(folder: Path) -> None:
    shutil.copytree(ROOT / "docs", folder / "docs")
    for name in ("README.md", "CHANGELOG.md"):
        shutil.copy(ROOT / name, folder)
    # The pages link to these as they lie in a clone.
    (folder / "deploy").symlink_to("../../evrouter")
    (folder / "grafana").symlink_to("../../evrouter/grafana")
