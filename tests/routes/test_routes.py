"""Building the table, and what routing does beyond the recorded cases."""

from random import Random

import pytest

from evrouter.classad.clock import FOR_EVER
from evrouter.classad.evaluator import Evaluator
from evrouter.classad.expression import Expression
from evrouter.classad.parsing import parse_long_form
from evrouter.errors import ConfigError
from evrouter.routes.language.interpreter import Change
from evrouter.routes.language.statements import TransformError
from evrouter.routes.lint.whole_table import lint
from evrouter.routes.plan import match, why_not_candidate
from evrouter.routes.rewrite import routed_ad
from evrouter.routes.table import build_table
from tests.routes.route_generator import RouteGenerator
from tests.routes.support import JOB_ID, context_of, explained, job, one_route, routed
from tests.support.settings import settings

AWKWARD = ['a "b" c', '", Owner, "', "$(SECRET) $ENV(PATH) $$(x)", r"c:\new\t", "caf\udce9", r"\"x"]


def test_settings() -> None:
    body = 'TargetUniverse = 9\nGridResource = "batch $(SITE)"\nMaxJobs = 2 * 3\nSendIDTokens =\n'
    body += "FailureRateThreshold = 0.5\nEditJobInPlace = RequestCpus > 1"
    config = one_route(body, SITE="pbs", JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE="7")
    route = build_table(config).route("MAIN")
    assert route is not None
    assert (route.max_jobs, route.max_idle_jobs, route.failure_rate_threshold) == (6, 7, 0.5)
    assert (route.edit_in_place, route.shared_proxy) == (Expression("RequestCpus > 1"), None)
    assert route.send_idtokens == Expression('""')
    assert (
        route.description() == '[ Name = "Main"; GridResource = "batch pbs"; TargetUniverse = 9 ]'
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"JOB_ROUTER_SOURCE_JOB_CONSTRAINT": "1 +"},
        {"JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE": "many"},
        {"JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES": "Missing"},
        *(
            {"JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES": "T", "JOB_ROUTER_TRANSFORM_T": text}
            for text in ("SETT a 1", "if true", "[ set_a = 1 ]", "if $(MY.a) > 1\nendif")
        ),
    ],
)
def test_nothing_can_be_routed(settings: dict[str, str]) -> None:
    with pytest.raises(ConfigError):
        build_table(one_route("", **settings))


def test_a_branch_for_another_version_may_hold_anything() -> None:
    assert routed("if version < 8.0\nif a > b\nendif\nNEW thing\nendif\nSET A 1").get("A") == "1"


def test_old_lists_point_to_convert() -> None:
    table = build_table(one_route("", JOB_ROUTER_ENTRIES="[]"))
    assert len(table.routes) == 1
    assert "evrouter convert" in str(table.problems[0])


def test_time_matters_only_to_jobs_that_pass_the_source_constraint() -> None:
    config = one_route(
        "REQUIREMENTS time() > RequestMemory", JOB_ROUTER_SOURCE_JOB_CONSTRAINT="Wanted"
    )
    assert match(job(Wanted="true"), context_of(config)).until != FOR_EVER
    assert match(job(), context_of(config)).until == FOR_EVER


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"JobStatus": "2"}, "running"),
        ({"JobStatus": "5", "HoldReasonCode": "16"}, "spooling"),
        ({"Managed": '"External"', "ManagedManager": '"other"'}, "other"),
        ({"Managed": '"ScheddDone"'}, "done"),
        ({"RoutedBy": '"me"'}, "copy"),
    ],
)
def test_not_a_candidate(values: dict[str, str], reason: str) -> None:
    assert reason in why_not_candidate(job(**values), settings(JOB_ROUTER_NAME="me")).text


def test_a_candidate() -> None:
    ad = job(StageInStart="1", StageInFinish="2", Managed='"Schedd"', RoutedBy='"other"')
    assert why_not_candidate(ad, settings(JOB_ROUTER_NAME="me")) is None


@pytest.mark.parametrize("text", AWKWARD)
def test_a_jobs_text_stays_text(text: str) -> None:
    body = """SECRET = leaked
        later = $(MY.Text)
        EVALMACRO computed Text
        SET A "$(MY.Text)"
        EVALSET B "$(MY.Text)"
        SET C strcat("$(later)", "")
        EVALSET D strcat("$(computed)", "")
        SET E "$EVAL(Text)"
        SET F "$SUBSTR(MY.Text,0)"
        EVALSET G "$(MY.A)"
    """
    ad = routed(body, Text='"' + text.replace('"', '\\"') + '"')
    ad = parse_long_form(ad.long_form())
    assert {name: Evaluator().scalar(Expression(name), ad) for name in "ABCDEFG"} == dict.fromkeys(
        "ABCDEFG", text
    )


def test_a_final_backslash_cannot_open_the_next_string() -> None:
    values = {"A": '"x\\"', "B": '", Owner, "'}
    assert routed('EVALSET C strcat("$(MY.A)", "!")', **values).string("C") == "x\\!"
    assert routed('SET C "$(MY.A)"', **values).string("C") == "x\\"
    for line in ('SET C strcat("$(MY.A)", "$(MY.B)")', 'EVALSET C split(strcat(A, " y"))'):
        with pytest.raises(TransformError, match="backslash"):
            routed(line, **values)


def test_a_line_break_cannot_add_an_attribute() -> None:
    values = {"Text": r'eval("\"a\nOwner = 1\"")'}
    with pytest.raises(TransformError, match="line break"):
        routed("EVALSET Copy Text", **values)
    assert routed("EVALSET T Text\nEVALSET N size(T)\nDELETE T", **values).get("N") == "11"


def test_macros_that_refer_to_each_other_fail_the_job() -> None:
    with pytest.raises(TransformError, match=r"SET X \$\(a\).*a -> b -> a"):
        routed("a = $(b)\nb = $(a)\nSET X $(a)")


def test_reals_keep_their_precision_between_lines() -> None:
    ad = routed("EVALSET A 0.1 + 0.2\nEVALSET B A == 0.1 + 0.2")
    assert (ad.get("A"), ad.get("B")) == ("0.3", "true")


def test_a_block_variable_and_appending() -> None:
    ad = routed(
        "sum @=x\n1 +\n2\n@x\nsum +*= 4\ntest = true\n"
        "test +&&= false\nEVALSET A $(sum)\nSET B $(test)"
    )
    assert (ad.get("A"), ad.get("B")) == ("9", "true && false")


def test_the_trace_shows_changes_and_skipped_lines() -> None:
    trace: list[Change] = []
    body = "SET RequestCpus 4\nSET RequestMemory 1 +"
    assert routed(body, trace) == routed(body)
    changed, skipped = [change for change in trace if "Main" in change.where]
    assert (changed.attribute, changed.before, changed.after) == ("RequestCpus", "2", "4")
    assert (skipped.after, skipped.statement) == ("2048", "SET RequestMemory 1 +")
    assert skipped.skipped == "not a valid expression: 1 +"


def test_the_original_is_not_touched() -> None:
    table, ad = build_table(one_route("DELETE /./")), job()
    for in_place in (True, False):
        routed_ad(table, table.routes[0], JOB_ID, ad, Evaluator(), in_place=in_place)
    assert ad == job()


@pytest.mark.parametrize("batch", range(4))
def test_damaged_routes_give_a_problem_or_a_valid_ad(batch: int) -> None:
    scraps = [*"\"'\\$()[]{}/=,:@#!%+ \t\n\r\0é\udcff", "$(", "$INT(", "\nif ", "\nendif\n", "@="]
    for seed in range(batch * 250, (batch + 1) * 250):
        random = Random(seed)
        text = "\n".join(RouteGenerator(seed).lines(6))
        for _ in range(random.randrange(1, 5)):
            at = random.randrange(len(text) + 1)
            text = text[:at] + random.choice(scraps) + text[at + random.randrange(3) :]
        config = one_route(text)
        lint(config)
        table = build_table(config)
        assert len(table.routes) + len(table.problems) == 1, text
        report = explained(config, job())
        for route in table.routes:
            if not report["changes"]["error"]:
                ad = routed_ad(table, route, JOB_ID, job(), Evaluator())
                assert parse_long_form(ad.long_form()) == ad, text
