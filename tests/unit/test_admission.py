"""When a job that no route wants yet is looked at again."""

import pytest

from evrouter.pairs.admission import assess
from evrouter.routes.limits import Limits
from evrouter.routes.table import build_table
from tests.routes.support import job, one_route
from tests.support.settings import settings


@pytest.mark.parametrize(
    ("requirements", "seconds"),
    [("time() < QDate", 7), ("Waited < 0", 7), ("LastRejMatchTime > 0", None)],
)
def test_only_a_requirement_on_time_is_tried_again_each_polling_period(requirements, seconds):
    table, ad = build_table(one_route(f"REQUIREMENTS {requirements}")), job(Waited="time() - QDate")
    found = assess(ad, table, settings(JOB_ROUTER_POLLING_PERIOD="7"), Limits(), now=0)
    assert (found.open_routes, found.look_again_in) == ([], seconds)
