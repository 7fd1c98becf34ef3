"""Set the clock of one pool: its daemons, its tools and its routers."""

import struct
import subprocess
from pathlib import Path


class PoolClock:
    def __init__(self, pool):
        """Restarts the pool."""
        library, self._file = pool.dir / "shifted_clock.so", pool.dir / "clock-offset"
        source = Path(__file__).with_name("shifted_clock.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True, umask=0o022)
        self._file.write_bytes(bytes(8))
        self._file.chmod(0o644)
        pool.stop()
        pool.env |= {"LD_PRELOAD": str(library), "CLOCK_OFFSET_FILE": str(self._file)}
        pool.start()

    def shift(self, seconds):
        with self._file.open("r+b") as file:
            file.write(struct.pack("q", seconds))
