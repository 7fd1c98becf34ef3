"""The overview: are jobs flowing, what do they wait for, and is the router well?"""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from grafana.layout import INSTANCE, Line, assemble, filter_variable
from grafana.panels import Panel, fullness, graph, number, up_or_down
from grafana.promql import count_in_range, percentiles, quantile, rate, total

_ROUTE = f'{INSTANCE}, route=~"$route"'
_BY_ROUTE, _ALL = f"{{{_ROUTE}}}", f"{{{INSTANCE}}}"
# Not by $instance, which offers only the routers that have answered in the time range.
_UP = 'up{job="evrouter"}'
_FAULTS = {
    "schedd down": f"sum(1 - evrouter_schedd_up{_ALL})",
    "schedd refuses submits": f"sum(evrouter_schedd_refuses_submits{_ALL})",
    "unusable logs": f"(sum(1 - evrouter_log_usable{_ALL}) or vector(0))",
    "reload refused": f"sum(1 - evrouter_config_last_reload_successful{_ALL})",
    "invalid routes": f"sum(evrouter_invalid_routes{_ALL})",
    "configuration errors": f"sum(evrouter_config_errors{_ALL})",
    "stale generated routes": f"sum(evrouter_generated_routes_stale{_ALL})",
}


def overview() -> Dashboard:
    return assemble(
        "Overview",
        "Flow, latency, limits, waiting jobs and the router's health.",
        [filter_variable("route", "evrouter_pairs")],
        {
            "At a glance": _glance(),
            "Flow": _flow(),
            "Copies": _copies(),
            "Limits and waiting": _limits(),
            "Changes to routes": _changes(),
            "Health": _health(),
        },
    )


def _glance() -> list[Line]:
    completed = f'evrouter_jobs_finished_total{{{_ROUTE}, outcome="completed"}}'
    return [
        [
            up_or_down(
                "Daemon",
                "Down if any router did not answer its last scrape, or if there is none.",
                f"min({_UP}) or vector(0)",
            ),
            number("Routes", "Routes in force.", total(f"evrouter_routes{_ALL}")),
            number(
                "Routed",
                "Copies submitted and jobs edited in place, in the time range.",
                count_in_range(f"evrouter_jobs_routed_total{_BY_ROUTE}"),
            ),
            number(
                "Completed",
                "Routed jobs that ran to their end, in the time range.",
                count_in_range(completed),
            ),
            number(
                "Pairs",
                "Jobs that count against a route's MaxJobs.",
                total(f"evrouter_pairs{_BY_ROUTE}"),
            ),
            number(
                "Waiting",
                "Idle jobs that are not routed yet, whatever the route.",
                total(f"evrouter_waiting_jobs{_ALL}"),
            ),
            number(
                "Stuck",
                "Jobs whose next step keeps failing.",
                total(f"evrouter_stuck_pairs{_ALL}"),
                should_be_zero=True,
            ),
            number(
                "Faults",
                "Problems with schedds, logs and the configuration. See Faults by kind.",
                " + ".join(_FAULTS.values()),
                should_be_zero=True,
            ),
        ]
    ]


def _flow() -> list[Line]:
    latency = f"evrouter_routing_latency_seconds_bucket{_BY_ROUTE}"
    return [
        [
            _by_route(
                "Jobs routed",
                "Copies submitted and jobs edited in place.",
                f"evrouter_jobs_routed_total{_BY_ROUTE}",
            ),
            graph(
                "Jobs finished",
                "How jobs left the router. One that is routed again counts each time.",
                "ops",
                {"{{outcome}}": rate(f"evrouter_jobs_finished_total{_BY_ROUTE}", "outcome")},
                stacked=True,
            ),
            graph(
                "Pairs by state",
                "Jobs that count against a route's MaxJobs.",
                "short",
                {"{{state}}": total(f"evrouter_pairs{_BY_ROUTE}", "state")},
                stacked=True,
            ),
        ],
        [
            graph(
                "Routing latency",
                "From choosing a route to the copy, with the translate hook and its retries.",
                "s",
                percentiles(latency),
            ),
            graph(
                "Routing latency by route",
                "The 95th percentile of each route.",
                "s",
                {"{{route}}": quantile(0.95, latency, "route")},
            ),
        ],
    ]


def _copies() -> list[Line]:
    def copies(state: str) -> dict[str, str]:
        return {"{{route}}": total(f'evrouter_pairs{{{_ROUTE}, state="{state}"}}', "route")}

    taken_back = f'evrouter_jobs_finished_total{{{_ROUTE}, outcome="taken_back"}}'
    return [
        [
            graph("Idle copies", "Copies that wait for a machine.", "short", copies("idle")),
            graph("Running copies", "Copies that have a machine.", "short", copies("running")),
            graph("Held copies", "They count against MaxIdleJobs.", "short", copies("held")),
        ],
        [
            _by_route(
                "Copies started",
                "Copies that went from idle to running.",
                f"evrouter_copies_started_total{_BY_ROUTE}",
            ),
            _by_route(
                "Jobs taken back",
                "Jobs whose copy was idle for longer than TakeBackAfter.",
                taken_back,
            ),
            _by_route(
                "Edits passed on",
                "Users' edits of originals, as with condor_qedit, that went on to their copies.",
                f"evrouter_edits_passed_on_total{_BY_ROUTE}",
            ),
        ],
    ]


def _by_route(title: str, description: str, counter: str) -> Panel:
    return graph(title, description, "ops", {"{{route}}": rate(counter, "route")}, stacked=True)


def _share_of(limit: str) -> str:
    labels = f'{{{_ROUTE}, limit="{limit}"}}'
    return f"max by (route) (evrouter_route_usage{labels} / (evrouter_route_limit{labels} > 0))"


def _limits() -> list[Line]:
    return [
        [
            fullness(
                "Use of MaxJobs",
                "A full route takes no more jobs. The fullest instance is shown.",
                "{{route}}",
                _share_of("max_jobs"),
            ),
            fullness(
                "Use of MaxIdleJobs",
                "Full when copies do not start. A route with no limit shows 0.",
                "{{route}}",
                _share_of("max_idle_jobs"),
            ),
            fullness(
                "Use of MaxIdleEditedJobs",
                "Idle jobs that the route has edited in place. A route with no limit shows 0.",
                "{{route}}",
                _share_of("max_idle_edited_jobs"),
            ),
            graph(
                "Throttled and paused routes",
                "1 while failures slow a route down, or while it is paused.",
                "short",
                {
                    "{{route}} throttled": f"max by (route) (evrouter_route_throttled{_BY_ROUTE})",
                    "{{route}} paused": f"max by (route) (evrouter_route_paused{_BY_ROUTE})",
                },
            ),
        ],
        [
            graph(
                "Waiting jobs by route",
                "Each job counts for the first route that matches it.",
                "short",
                {"{{route}}": total(f"evrouter_route_waiting_jobs{_BY_ROUTE}", "route")},
                stacked=True,
            ),
            graph(
                "Waiting jobs by reason",
                "For all routes. `evrouter explain JOB` gives the reason for one job.",
                "short",
                {"{{reason}}": total(f"evrouter_waiting_jobs{_ALL}", "reason")},
                stacked=True,
            ),
            graph(
                "Oldest waiting job",
                "A CE holds a job that is not routed within 30 minutes.",
                "s",
                {"{{reason}}": f"max by (reason) (evrouter_waiting_oldest_age_seconds{_ALL})"},
            ),
        ],
    ]


def _changes() -> list[Line]:
    return [
        [
            graph(
                "Roll-out by count",
                "Jobs that `evrouter resume --first` still allows.",
                "short",
                {"{{route}}": total(f"evrouter_route_rollout_jobs_left{_BY_ROUTE}", "route")},
            ),
            graph(
                "Roll-out by share",
                "The share of jobs that `evrouter resume --percent` allows, or else 100%.",
                "percentunit",
                {"{{route}}": f"min by (route) (evrouter_route_rollout_share{_BY_ROUTE})"},
            ),
            _by_route(
                "Edits undone",
                "Jobs that `evrouter undo` has given their old values.",
                f"evrouter_edits_undone_total{_BY_ROUTE}",
            ),
            graph(
                "Age of generated routes",
                "The time since EVROUTER_ROUTES_COMMAND last succeeded, or 0 if it is not set.",
                "s",
                {"{{instance}}": f"evrouter_generated_routes_age_seconds{_ALL}"},
            ),
        ]
    ]


def _health() -> list[Line]:
    calls = f"evrouter_schedd_call_duration_seconds_bucket{_ALL}"
    return [
        [
            graph(
                "Daemon up", "1 while a router answers Prometheus.", "short", {"{{instance}}": _UP}
            ),
            graph(
                "Faults by kind",
                "`evrouter status` describes each.",
                "short",
                _FAULTS,
                stacked=True,
            ),
            graph(
                "Backlog",
                "For how long there have been jobs to look at, without a break.",
                "s",
                {"{{instance}}": f"evrouter_workqueue_backlog_seconds{_ALL}"},
            ),
        ],
        [
            graph(
                "Events read",
                "From each schedd's job event log.",
                "ops",
                {"{{schedd}}": rate(f"evrouter_events_read_total{_ALL}", "schedd")},
            ),
            graph(
                "Log lag",
                "Written by the schedd and not yet read.",
                "bytes",
                {"{{schedd}} {{log}}": total(f"evrouter_log_lag_bytes{_ALL}", "schedd, log")},
            ),
            graph(
                "Work queue",
                "A line that lasts means that the router or the schedd cannot keep up.",
                "short",
                {
                    "queued": total(f"evrouter_workqueue_depth{_ALL}"),
                    "in progress": total(f"evrouter_workqueue_in_progress{_ALL}"),
                },
            ),
        ],
        [
            graph(
                "Schedd call latency",
                "The 95th percentile. One call serves a batch of jobs.",
                "s",
                {"{{call}}": quantile(0.95, calls, "call")},
            ),
            graph(
                "Steps",
                "Steps in the lives of jobs, by result.",
                "ops",
                {"{{result}}": rate(f"evrouter_reconcile_total{_ALL}", "result")},
                stacked=True,
            ),
            graph(
                "Errors and repairs",
                "All are zero on a healthy router.",
                "ops",
                {
                    "schedd call errors": rate(f"evrouter_schedd_call_errors_total{_ALL}"),
                    "log gaps": rate(f"evrouter_log_gaps_total{_ALL}"),
                    "safety net corrections": rate(f"evrouter_safety_net_corrections_total{_ALL}"),
                    "user log errors": rate(f"evrouter_user_log_errors_total{_ALL}"),
                },
            ),
        ],
        [
            graph(
                "Looks at jobs",
                "A job is looked at when it changes, or when a time that it waits for has come.",
                "ops",
                {"looks": rate(f"evrouter_looks_total{_ALL}")},
            ),
            graph(
                "Event loop lag",
                "How late a timer fires. Every job is held up as long.",
                "s",
                percentiles(f"evrouter_event_loop_lag_seconds_bucket{_ALL}"),
            ),
            graph(
                "CPU",
                "Share of one core, without workers and hooks.",
                "percentunit",
                {"{{instance}}": rate(f"process_cpu_seconds_total{_ALL}", "instance")},
            ),
            graph(
                "Memory",
                "Resident, without workers and hooks.",
                "bytes",
                {"{{instance}}": f"process_resident_memory_bytes{_ALL}"},
            ),
        ],
    ]
