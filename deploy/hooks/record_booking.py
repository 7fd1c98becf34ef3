#!/opt/evrouter/bin/python
"""A finalize hook: tells the original which machine it had, and runs it again if that failed."""

from evrouter import hooklib


def record_booking(original: hooklib.Ad, copy: hooklib.Ad) -> hooklib.Ad:
    if copy.get("MachineState") == "failed":
        raise hooklib.RunAgain("its machine failed")
    original["RanOn"] = copy["Booking"]
    return original


if __name__ == "__main__":
    hooklib.finalize(record_booking)
