#!/opt/evrouter/bin/python
"""A translate hook: books a machine for the job, and tells the copy which."""

import os
from pathlib import Path

from evrouter import hooklib

# A file stands for a booking. A real hook would call a cloud here.
BOOKINGS = Path(os.environ.get("BOOKINGS") or Path.home() / "bookings")


def book_machine(job: hooklib.Ad) -> hooklib.Ad:
    cpus = job.get("RequestCpus")
    if isinstance(cpus, int) and cpus > 64:
        raise hooklib.Refuse(f"no machine has {cpus} cores")
    # The id is the same when the hook runs again, so no second machine is booked.
    name = job.routing_id or f"{job['ClusterId']}.{job['ProcId']}"
    booking = BOOKINGS / f"machine-{name}"
    BOOKINGS.mkdir(exist_ok=True)
    booking.write_text("booked")
    job["Booking"] = str(booking)
    return job


if __name__ == "__main__":
    hooklib.translate(book_machine)
