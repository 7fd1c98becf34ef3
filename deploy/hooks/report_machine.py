#!/opt/evrouter/bin/python
"""An update hook: keeps the state of the job's machine in the copy."""

from pathlib import Path

from evrouter import hooklib


def report_machine(copy: hooklib.Ad) -> dict[str, str]:
    return {"MachineState": Path(str(copy["Booking"])).read_text()}


if __name__ == "__main__":
    hooklib.update(report_machine)
