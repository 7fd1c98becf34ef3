"""Gets the programs that the tests need, and prints where they are."""

import sys
from argparse import ArgumentParser

from tests.harness.errors import PoolError
from tests.harness.programs import find_prometheus, find_systemd_analyze
from tests.harness.releases import find_condor, find_condor23

_FINDERS = {
    "condor": find_condor,
    "condor23": find_condor23,
    "prometheus": find_prometheus,
    "systemd-analyze": find_systemd_analyze,
}


def main() -> None:
    parser = ArgumentParser(prog="python -m tests.harness", description=__doc__)
    parser.add_argument("programs", nargs="+", choices=_FINDERS)
    try:
        for name in parser.parse_args().programs:
            print(_FINDERS[name]())
    except PoolError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
