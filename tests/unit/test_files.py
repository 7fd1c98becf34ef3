"""Closing what a child must not inherit."""

import subprocess
import sys

# `closerange` as it is in a Python that was built without close_range(2).
SCRIPT = """
import contextlib, os
def closerange(low, high):
    for descriptor in range(low, high):
        with contextlib.suppress(OSError):
            os.close(descriptor)
os.closerange = closerange

from evrouter.files import close_descriptors
for descriptor in (3, 50, 900):
    os.dup2(1, descriptor)
close_descriptors(50)
print(*(n for n in range(1000) if os.path.exists(f"/proc/self/fd/{n}")))
"""


def test_only_the_kept_descriptors_stay_open_and_it_is_quick_with_any_python():
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], input=b"", timeout=20)
    assert output == b"0 1 2 50\n"
