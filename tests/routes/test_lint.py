"""Each finding, and sound routes that look like it."""

import pytest

from evrouter.config.table import ConfigTable
from evrouter.routes.lint.whole_table import lint
from tests.routes.support import one_route


@pytest.mark.parametrize(
    ("body", "severity", "message"),
    [
        ("SETT A 1", "error", "did you mean SET?"),
        ("if defined MY.A\nSET x=1\nendif", "error", "fails every job that reaches it"),
        ("SET A 1 +", "error", "is skipped"),
        ("SET A $(typo)", "error", "nothing sets $(typo)"),
        ("SET A $(MY.B) two", "advice", "is skipped"),
        ("EVALSET A 1 2", "error", "all after 1 is ignored"),
        ("EVALSET A 1;", "advice", "all after 1 is ignored"),
        ('w = abc\nSET A "$INT(w)"', "error", "abc is not an integer"),
        ("SET $(n) 1", "error", "first argument"),
        ("COPY A 9b", "error", "9b is not a valid"),
        ("DELETE /(/", "error", "regular expression"),
        ("DELETE A B", "error", "one name"),
        ("if true\nelse if false\nendif", "error", "elif"),
        ("a = $(b)\nb = $(a)\nSET A $(a)", "error", "a -> b -> a"),
        ('SET Sites strcat(MY.sites, ",b")', "error", "refer to itself"),
        ("Universe = vanilla", "error", "UNIVERSE name"),
        ("UNIVERSE docker", "error", "no such universe"),
        ("MaxIdelJobs = 5", "error", "MaxIdleJobs"),
        ("MaxIdelJob = 5", "advice", "MaxIdleJobs"),
        ("MaxJobs = many", "error", "must be an integer"),
        ("EditJobInPlace = yes please", "error", "must be a ClassAd expression"),
        ("+Project = 1", "error", "use SET"),
        ("set_Project = 1", "error", "use SET"),
        ("SET MaxJobs 5", "advice", "the route's setting"),
        ("UNIVERSE grid", "advice", "no GridResource"),
        ("UNIVERSE grid\nGridResource = batch $(MY.Batch)", "advice", "without a job"),
        ('SET A "$(x:-1)"', "advice", "stays as text"),
        ('REQUIREMENTS User == "ann"', "advice", "name@domain"),
        ("EVALSET A splitUserName(User)[1]", "advice", "a copy loses it"),
        ('SET Requirements regexp("ap1", GlobalJobId)', "advice", "negotiator"),
        ("SET Odd ProcId % 2\nSET Requirements Odd", "advice", "negotiator"),
        ('SET Requirements ($(MY.Requirements)) && Owner == "ann"', "advice", "other users"),
        ("EVALSET Requirements TARGET.Cpus > 1", "advice", "no machine"),
        ("SET A, 1", "advice", "stock router"),
        ("queue = short", "advice", "stock router"),
        ('REQUIREMENTS regex("a", B)', "error", "did you mean regexp()?"),
        ('EVALMACRO a toLowercase(Owner)\nSET A "$(a)"', "error", "no function toLowercase()"),
        ("f = lenght(Owner)\nEVALSET A $(f)", "error", "no function lenght()"),
        ("SET A shiny(Owner)", "advice", "no function shiny()"),
        ("if version >= 26.0\nEVALSET A shiny(Owner)\nendif", "advice", "no function shiny()"),
        ("JobFailureTest = isnull(ExitCode)", "error", "no function isnull()"),
        ('REQUIREMENTS regexp("a(", B)', "error", "missing closing parenthesis"),
        ('REQUIREMENTS regexp("[a\\-c]", B)', "advice", "backslashes"),
        ('EVALSET A userMap("Teams", Owner)', "error", "does not list Teams"),
        ("SET Periodic_Remove false", "advice", "did you mean PeriodicRemove?"),
        ("REQUIREMENTS request_memory > 1", "advice", "did you mean RequestMemory?"),
        ("REQUIREMENTS RequestCpu > 1", "advice", "did you mean RequestCpus?"),
        ("DELETE PeriodicRemvoe", "advice", "did you mean PeriodicRemove?"),
        ("COPY Cmd Enviroment", "advice", "did you mean Environment?"),
        ("SET A $(MY.Ownerr)", "advice", "did you mean Owner?"),
        ("SET Rank TARGET.Memmory", "advice", "did you mean Memory?"),
        ("SET ConcurrencyLimots 1", "advice", "did you mean ConcurrencyLimits?"),
        ('EVALSET DESIRED_SITES strcat(DESIRED_SITE, ",b")', "advice", "is DESIRED_SITE a slip"),
        (
            "REQUIREMENTS DESIRED_SITES\nEVALSET DESIRED_SITE 1\nDELETE DESIRED_SITES",
            "advice",
            "is DESIRED_SITE a slip",
        ),
        ('centre = 1\nSET A "$(centre)$(cnetre)"', "advice", "did you mean $(centre)?"),
        ("if $(fast)\nSET A 1\nendif", "advice", "nothing sets $(fast)"),
        ("UNIVERSE grid\nGridResource = batch $(BATCH)", "advice", "nothing sets $(BATCH)"),
        ("JobFailureTest = TARGET.ExitCode > 0", "advice", "stock router"),
    ],
)
def test_finding(body: str, severity: str, message: str) -> None:
    (finding,) = lint(one_route(body))
    assert (finding.severity, finding.route) == (severity, "Main")
    assert message in finding.message
    assert finding.where.startswith("JOB_ROUTER_ROUTE_Main")


@pytest.mark.parametrize(
    "body",
    [
        "SET Memory TARGET.Memory",
        "SET A [ A = 1 ].A",
        "EVALSET A A + 1 # a comment is harmless here",
        'SET Requirements ($(MY.Requirements)) && TARGET.Machine == "n1"',
        'SET Requirements Owner != "ann" || TARGET.Machine == "n1"',
        'REQUIREMENTS Owner == "ann"\nSET Requirements Owner == "ann" && TARGET.Big',
        'REQUIREMENTS User == "ann@example.org" && AcctGroupUser == "ann"',
        "EditJobInPlace = true\nEVALSET Domain splitUserName(User)[1]",
        "if defined extra\nSET A $(extra)\nendif",
        "op = +\nif defined MY.B\nop = -\nendif\nSET A 1 $(op) 2",
        r'REQUIREMENTS regexp("\/cms\/Role\=pilot\-1", x509UserProxyFirstFQAN)',
        'REQUIREMENTS regexp("^(*nla:a)", B) && C is (1) && D == "nothing(1)"',
        'SET A userMap("OfTheSchedd", Owner)',
        "REQUIREMENTS WantSiteA || WantSiteB || WantSite || Partition1 || Partition2",
        "SET OriginalCpus RequestCpus\nSET OriginalGPUs RequestTpus",
        "SET Request_Memory 1\nEVALSET A Request_Memory",
        'SET A "$(unset:none) $(unset:) $Fn(some/path) $ENV(HOME)"',
        'colour = "#1 # 2"\nSET A $(colour)',
        "base_requirements = true",
        "MaxJob = 4\nSET A $(MaxJob)",
        'SET A "$INT(MY.RequestCpus) $(MY.Owner) $$(Cpus:1)"',
        r"COPY /^(Request.*)/ Old\1",
    ],
)
def test_quiet(body: str) -> None:
    assert lint(one_route(body)) == []


def test_requirements_as_a_variable() -> None:
    config = {
        "JOB_ROUTER_SOURCE_JOB_CONSTRAINT": "true",
        "JOB_ROUTER_ROUTE_NAMES": "A",
        "JOB_ROUTER_ROUTE_A": "UNIVERSE vanilla\nRequirements = WantA",
    }
    (finding,) = lint(ConfigTable.of(config))
    assert (finding.severity, finding.route) == ("error", "A")
    assert "every job matches" in finding.message


@pytest.mark.parametrize(
    ("first", "second", "hidden"),
    [
        ("true", "X", True),
        ("x > 1", "Y && (X>1)", True),
        ("X && Y", "X", False),
        ("X\nMaxJobs = 5", "X", False),
        ("true\nMaxJobs = 5", "X", True),
    ],
)
def test_hidden_route(first: str, second: str, hidden: bool) -> None:
    config = {
        "JOB_ROUTER_ROUTE_NAMES": "A B",
        "JOB_ROUTER_ROUTE_A": f"UNIVERSE vanilla\nREQUIREMENTS {first}",
        "JOB_ROUTER_ROUTE_B": f"UNIVERSE vanilla\nREQUIREMENTS {second}",
    }
    assert [finding.route for finding in lint(ConfigTable.of(config))] == ["B"] * hidden
    assert lint(ConfigTable.of(config | {"JOB_ROUTER_ROUND_ROBIN_SELECTION": "True"})) == []


def test_every_fault_is_reported_at_once() -> None:
    config = one_route(
        "SET A 1 +",
        JOB_ROUTER_SOURCE_JOB_CONSTRAINT="(",
        JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES="Missing",
        JOB_ROUTER_ROUTE_NAMES="Main Oversea",
        JOB_ROUTER_ROUTE_Overseas="REQUIREMENTS true",
    )
    findings = lint(config)
    assert [finding.route for finding in findings] == [None, None, "Oversea", "Main"]
    assert "did you mean Overseas?" in findings[2].message
