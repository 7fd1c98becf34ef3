"""The site's operating system: Debian sid with HTCondor and Slurm, built once and never changed."""

import os
from pathlib import Path

from tests.harness import debian

_PACKAGES = """
    systemd systemd-sysv dbus mount procps iproute2 hostname util-linux-extra make curl
    openssl ca-certificates voms-clients python3 python3-cffi python3-cryptography python3-jwt
    condor slurmctld slurmd slurm-client munge
    rpm man-db bash-completion zsh fish
"""
# Units that would act on the kernel or the devices, which the site shares with its host.
_MASKED = """
    systemd-sysctl.service systemd-binfmt.service systemd-modules-load.service
    systemd-udevd.service systemd-udev-trigger.service systemd-remount-fs.service
    systemd-pstore.service systemd-random-seed.service systemd-journald-audit.socket
    console-getty.service getty@tty1.service getty-static.service
    proc-sys-fs-binfmt_misc.automount sys-kernel-debug.mount sys-kernel-tracing.mount
    sys-kernel-config.mount sys-fs-fuse-connections.mount dev-hugepages.mount tmp.mount
    apt-daily.timer apt-daily-upgrade.timer fstrim.timer man-db.timer
"""
_FILES = {
    "etc/hostname": "ce.site.test\n",
    "etc/hosts": "127.0.0.1 ce.site.test ce localhost issuer.site.test\n127.0.0.1 gate.site.test\n",
    "etc/resolv.conf": "nameserver 127.0.0.1\n",
    "etc/systemd/journald.conf.d/site.conf": "[Journal]\nReadKMsg=no\nAudit=\n",
}


def find_image() -> Path:
    return debian.cached("site", _build) / "root"


def python_of(image: Path) -> str:
    """Its version, such as 3.14."""
    return (image / "usr/bin/python3").readlink().name.removeprefix("python")


def _build(folder: Path) -> None:
    root = folder / "root"
    # mmdebstrap does not read the host's apt settings.
    checks = debian.output_of(
        "apt-config", "dump", "Acquire::Check-Valid-Until", "Acquire::Check-Date"
    )
    debian.output_of(
        *("env", f"PATH={debian.host_programs('mmdebstrap')}:{os.environ['PATH']}"),
        *("unshare", "--mount", "mmdebstrap", "--quiet", "--mode=root", "--variant=apt"),
        *(f"--aptopt={check}" for check in checks.splitlines()),
        "--dpkgopt=force-unsafe-io",
        f"--include={','.join(_PACKAGES.split())}",
        *("sid", root, debian.source("sid")),
    )
    for name, text in _FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    units = root / "etc/systemd/system"
    for unit in _MASKED.split():
        (units / unit).unlink(missing_ok=True)
        (units / unit).symlink_to("/dev/null")
    # These are started once they are configured.
    for service in ("condor", "slurmd", "slurmctld"):
        (units / f"multi-user.target.wants/{service}.service").unlink(missing_ok=True)
