"""Unpacks Debian packages into a private cache, without changing the system."""

import fcntl
import os
import platform
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.harness.errors import PoolError

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_UMASK = 0o022
# The system's hooks are cleared because they would act on the system's own cache.
_APT_CONF = """
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Dir::Etc::sourcelist "{work}/sources.list";
Dir::Etc::sourceparts "/nonexistent";
Dir::State::lists "{work}/lists";
Dir::State::status "{work}/status";
Dir::State::extended_states "{work}/extended_states";
Dir::Cache "{work}/cache";
"""


def output_of(*argv: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(argv, capture_output=True, text=True, cwd=cwd, umask=_UMASK)
    if done.returncode:
        raise PoolError(f"{argv[0]} failed: {done.stderr.strip()}")
    return done.stdout


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Return the cache's folder `name`, which `fill` fills the first time."""
    root = _cache_root()
    folder = root / name
    with (root / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            print(f"Unpacking {name} into {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            folder.chmod(0o755)
            fill(folder)
            (folder / ".complete").touch()
    return folder


def _cache_root() -> Path:
    # Not under the home folder, which the pool's other accounts may be unable to enter.
    root = Path(f"/var/tmp/evrouter-tools-{os.geteuid()}")
    root.mkdir(mode=0o755, exist_ok=True)
    found = root.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o022:
        raise PoolError(f"{root} is not a folder that only you can write to; remove it")
    root.chmod(0o755)
    return root


def unpack(package: str, suite: str, prefix: Path) -> None:
    """Unpack `package` of any suite, and all that it needs, into `prefix`.

    Its programs are pointed at the unpacked C library, so they run on an older host.
    """
    patchelf = shutil.which("patchelf") or host_programs("patchelf") / "patchelf"
    with _private_apt(suite) as (apt, work):
        output_of(*apt, "-y", "--download-only", "--no-install-recommends", "install", package)
        archives = work / "cache/archives"
        _extract(archives, prefix)
        listing = output_of("dpkg-deb", "-c", next(archives.glob(f"{package}_*.deb")))
    files = [line.split(maxsplit=5)[5] for line in listing.splitlines() if line[0] == "-"]
    _relink([prefix / file for file in files], prefix, patchelf)


def host_programs(*packages: str) -> Path:
    """The `bin` folder of those of `packages` that the host's own suite has, unpacked alone."""

    def fill(prefix: Path) -> None:
        suite = platform.freedesktop_os_release().get("VERSION_CODENAME", "stable")
        with _private_apt(suite) as (apt, work):
            any_of = ",".join(f"?exact-name({package})" for package in packages)
            output_of(*apt, "download", f"?or({any_of})", cwd=work)
            _extract(work, prefix)

    return cached(packages[0], fill) / "usr/bin"


@contextmanager
def _private_apt(suite: str) -> Iterator[tuple[list[str], Path]]:
    """An `apt-get` command that knows only `suite`, and the folder that holds its state."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        work.chmod(0o755)
        for folder in ("lists/partial", "cache/archives/partial"):
            (work / folder).mkdir(parents=True)
        (work / "status").touch()
        (work / "sources.list").write_text(f"{source(suite)}\n")
        (work / "apt.conf").write_text(_APT_CONF.format(work=work))
        apt = ["apt-get", "-qq", "-c", f"{work}/apt.conf"]
        output_of(*apt, "update")
        yield apt, work


def source(suite: str) -> str:
    """A line of `sources.list` for `suite`, on the mirror that this machine uses."""
    return f"deb [signed-by={_KEYRING}] {_mirror()} {suite} main"


def _mirror() -> str:
    if shutil.which("apt-get") and _KEYRING.exists():
        uris = output_of("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
        for uri in uris.split():
            if uri.endswith(("/debian/", "/debian.list/")):
                return uri
    raise PoolError("this machine has no Debian mirror among apt's sources")


def _extract(archives: Path, prefix: Path) -> None:
    for archive in archives.glob("*.deb"):
        output_of("dpkg-deb", "-x", archive, prefix)


def _relink(files: list[Path], prefix: Path, patchelf: str | Path) -> None:
    loader = next(prefix.glob("usr/lib/*-linux-gnu/ld-linux-*.so.*"))
    folders = [loader.parent, prefix / "usr/lib"]
    search_path = ":".join(f"{folder}:{folder}/condor" for folder in folders)
    for file in files:
        probe = subprocess.run([patchelf, "--print-interpreter", file], capture_output=True)
        if probe.returncode == 0:
            output_of(patchelf, "--force-rpath", "--set-rpath", search_path, file)
            output_of(patchelf, "--set-interpreter", loader, file)
