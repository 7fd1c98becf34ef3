"""A disk of a pool's own, small enough to fill. Mounting it needs root."""

import contextlib


@contextlib.contextmanager
def small_disk(pool, size):
    disk = pool.dir / "disk"
    disk.mkdir()
    pool.run("/bin/mount", "-t", "tmpfs", "-o", f"size={size},mode=1777", "evrouter-test", disk)
    try:
        yield disk
    finally:
        pool.run("/bin/umount", "--lazy", disk)


def fill(disk):
    with contextlib.suppress(OSError):
        (disk / "filler").write_bytes(bytes(2 << 20))
