#!/opt/evrouter/bin/python
"""A cleanup hook: ends the booking."""

import os
from pathlib import Path

from evrouter import hooklib

# A file stands for a booking. A real hook would call a cloud here.
BOOKINGS = Path(os.environ.get("BOOKINGS") or Path.home() / "bookings")


def free_machine(job: hooklib.Ad) -> None:
    # By the id where there is one, as translate may have been stopped before it printed anything.
    booking = BOOKINGS / f"machine-{job.routing_id}" if job.routing_id else job.get("Booking")
    if booking:
        Path(str(booking)).unlink(missing_ok=True)


if __name__ == "__main__":
    hooklib.cleanup(free_machine)
