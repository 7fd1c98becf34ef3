"""What the packages hold. tests/site installs them."""

import os
import subprocess
import sysconfig

import click
import pytest

from deploy.packages.tree import ROOT, fill
from evrouter.cli.main import main


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    fill(folder, "1.0", sysconfig.get_python_version(), "25.14", "site-functions")
    return folder


def test_each_command_has_a_man_page(tree):
    pages = {page.name.removesuffix(".1.gz") for page in (tree / "usr/share/man/man1").iterdir()}
    assert pages >= {f"evrouter-{name}" for name in main.list_commands(click.Context(main))}


def test_all_that_a_site_copies_is_there_and_none_of_it_is_active(tree):
    for folder in ("htcondor", "recipes", "hooks"):
        for source in filter(os.path.isfile, (ROOT / "deploy" / folder).iterdir()):
            packaged = tree / "usr/share/evrouter" / folder / source.name
            assert packaged.read_bytes() == source.read_bytes()
            assert os.access(packaged, os.X_OK) == os.access(source, os.X_OK)
    assert list((tree / "etc").rglob("*")) == [tree / "etc/evrouter"]


def test_no_file_names_the_builders_folders(tree):
    search = ["grep", "-rlF", "-e", f"{tree}/", "-e", f"file://{ROOT}", tree]
    assert subprocess.run(search, capture_output=True, text=True).stdout == ""
