"""The overview: are jobs flowing, what do they wait for, and is the router well?"""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from grafana.layout import INSTANCE, Line, assemble, filter_variable
from grafana.panels import fullness, graph, number
from grafana.promql import count_in_range, percentiles, quantile, rate, total

_ROUTE = f'{INSTANCE}, route=~"$route"'
_BY_ROUTE, _ALL = f"{{{_ROUTE}}}", f"{{{INSTANCE}}}"


def overview() -> Dashboard:
    return assemble(
        "Overview",
        "Flow, latency, limits, waiting jobs and the router's health.",
        [filter_variable("route", "evrouter_pairs")],
        {
            "At a glance": _glance(),
            "Flow": _flow(),
            "Limits and waiting": _limits(),
            "Health": _health(),
        },
    )


def _glance() -> list[Line]:
    faults = [
        f"sum(1 - evrouter_schedd_up{_ALL})",
        f"sum(1 - evrouter_config_last_reload_successful{_ALL})",
        f"sum(evrouter_invalid_routes{_ALL})",
        f"(sum(1 - evrouter_log_usable{_ALL}) or vector(0))",
    ]
    completed = f'evrouter_jobs_finished_total{{{_ROUTE}, outcome="completed"}}'
    return [
        [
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
                "Schedds out of reach, refused reloads, invalid routes and unusable logs.",
                " + ".join(faults),
                should_be_zero=True,
            ),
        ]
    ]


def _flow() -> list[Line]:
    latency = f"evrouter_routing_latency_seconds_bucket{_BY_ROUTE}"
    return [
        [
            graph(
                "Jobs routed",
                "Copies submitted and jobs edited in place.",
                "ops",
                {"{{route}}": rate(f"evrouter_jobs_routed_total{_BY_ROUTE}", "route")},
                stacked=True,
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
                "Waiting jobs by reason",
                "`evrouter explain JOB` gives the reason for one job.",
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


def _health() -> list[Line]:
    calls = f"evrouter_schedd_call_duration_seconds_bucket{_ALL}"
    return [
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
