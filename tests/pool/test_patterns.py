"""The daemon's workers, which evaluate patterns, use the host's PCRE2 too."""

import pytest

from tests.support.routing import copy_of

ROUTE = r"""
JOB_ROUTER_ROUTE_NAMES = NoWest
JOB_ROUTER_ROUTE_NoWest @=end
  REQUIREMENTS regexp("^(*nla:.*west)", Zones)
  UNIVERSE vanilla
  EVALSET Short replaceAll("(*plb:th)[0-9]", Zones, "")
  COPY /^Zone(*pla:s)/ Old\0
@end
"""


@pytest.mark.main_path
def test_a_newer_spelling_matches(make_pool, start_router):
    pool = make_pool(ROUTE)
    start_router(pool)
    [job] = pool.submit('executable = /bin/true\n+Zones = "north1,south2"')
    copy = pool.job(copy_of(pool, job))
    assert (copy["Short"], copy["OldZone"]) == ("north,south", "north1,south2")
