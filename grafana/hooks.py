"""The hooks dashboard: how long hooks take, how they fail, and whether they have room."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from grafana.layout import INSTANCE, Line, assemble, filter_variable
from grafana.panels import durations, fullness, graph, number
from grafana.promql import count_in_range, percentiles, quantile, rate, total

_CHOSEN = f'{{{INSTANCE}, keyword=~"$keyword"}}'
_ATTEMPTS = f"evrouter_hook_duration_seconds_count{_CHOSEN}"
_BUCKETS = f"evrouter_hook_duration_seconds_bucket{_CHOSEN}"
_FAILURES = f"evrouter_hook_failures_total{_CHOSEN}"
_RETRIES = f"evrouter_hook_retries_total{_CHOSEN}"
_RUNNING = f"evrouter_hooks_running{_CHOSEN}"
_QUEUED = f"evrouter_hooks_queued{_CHOSEN}"
_EACH, _LEGEND = "keyword, hook", "{{keyword}} {{hook}}"


def hooks() -> Dashboard:
    return assemble(
        "Hooks",
        "Latency, failures, retries and saturation of the job router's hooks.",
        [filter_variable("keyword", "evrouter_hook_concurrency_limit")],
        {
            "At a glance": _glance(),
            "Latency": _latency(),
            "Failures": _failures(),
            "Saturation": _saturation(),
        },
    )


def _glance() -> list[Line]:
    return [
        [
            number("Attempts", "Runs of a hook, in the time range.", count_in_range(_ATTEMPTS)),
            number(
                "Failed",
                "Attempts that failed, in the time range.",
                count_in_range(_FAILURES),
                should_be_zero=True,
            ),
            number(
                "Retried", "Attempts after the first, in the time range.", count_in_range(_RETRIES)
            ),
            number(
                "Queued",
                "Hooks that wait for a free slot now.",
                total(_QUEUED),
                should_be_zero=True,
            ),
        ]
    ]


def _latency() -> list[Line]:
    return [
        [
            graph(
                "Duration", "One attempt, without its wait for a slot.", "s", percentiles(_BUCKETS)
            ),
            graph(
                "Duration by hook",
                "The 95th percentile of each hook.",
                "s",
                {_LEGEND: quantile(0.95, _BUCKETS, _EACH)},
            ),
        ],
        [
            durations(
                "Spread of durations",
                "Attempts a second, by how long they took.",
                rate(_BUCKETS, "le"),
            ),
        ],
    ]


def _failures() -> list[Line]:
    return [
        [
            graph(
                "Failure ratio",
                "Failed attempts as a share of all attempts.",
                "percentunit",
                {_LEGEND: f"{rate(_FAILURES, _EACH)} / {rate(_ATTEMPTS, _EACH)}"},
            ),
            graph(
                "Failures by reason",
                "A non-zero exit, a signal, a timeout, unusable output, or a failure to start.",
                "ops",
                {"{{hook}} {{reason}}": rate(_FAILURES, "hook, reason")},
                stacked=True,
            ),
            graph(
                "Retries",
                "Attempts after the first.",
                "ops",
                {_LEGEND: rate(_RETRIES, _EACH)},
                stacked=True,
            ),
        ]
    ]


def _saturation() -> list[Line]:
    slots = total(f"evrouter_hook_concurrency_limit{_CHOSEN}", "instance, keyword")
    return [
        [
            fullness(
                "Slots in use",
                "Running hooks against `<Keyword>_HOOK_CONCURRENCY`, on the fullest instance.",
                "{{keyword}}",
                f"max by (keyword) ({total(_RUNNING, 'instance, keyword')} / {slots})",
            ),
            graph(
                "Running and queued",
                "Hooks queue when all of their keyword's slots are in use.",
                "short",
                {
                    f"{_LEGEND} running": total(_RUNNING, _EACH),
                    f"{_LEGEND} queued": total(_QUEUED, _EACH),
                },
            ),
            graph(
                "Attempt rate",
                "Runs of each hook.",
                "ops",
                {_LEGEND: rate(_ATTEMPTS, _EACH)},
                stacked=True,
            ),
        ]
    ]
