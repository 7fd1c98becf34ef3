groups:
  - name: evrouter
    rules:
      # Every threshold is here. Rules in a group run in order, so keep these first.

      # Failed attempts as a share of all attempts of one hook.
      - record: evrouter:threshold
        labels: {of: hook_failure_ratio}
        expr: vector(0.1)

      # 95th percentile of one hook's attempts.
      - record: evrouter:threshold
        labels: {of: hook_seconds}
        expr: vector(300)

      # With the alert's 5 minutes, this is half of the 30 after which a CE holds the job.
      - record: evrouter:threshold
        labels: {of: waiting_seconds}
        expr: vector(600)

      # Written to a log and not yet read.
      - record: evrouter:threshold
        labels: {of: log_lag_bytes}
        expr: vector(1000000)

      - alert: EvrouterAbsent
        expr: up{job="evrouter"} == 0 or absent(up{job="evrouter"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: evrouter does not answer.
          description: >-
            Prometheus cannot scrape {{ or $labels.instance "any evrouter" }}. New jobs may not be
            routed.
          runbook: docs/runbook.md#evrouterabsent

      - alert: EvrouterScheddDown
        expr: evrouter_schedd_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: evrouter cannot reach a schedd.
          description: >-
            {{ $labels.instance }} has lost contact with {{ $labels.schedd }}.
          runbook: docs/runbook.md#evrouterschedddown

      - alert: EvrouterHookFailures
        expr: |
          sum by (job, instance, keyword, hook) (rate(evrouter_hook_failures_total[15m]))
            / sum by (job, instance, keyword, hook) (rate(evrouter_hook_duration_seconds_count[15m]))
            > scalar(evrouter:threshold{of="hook_failure_ratio"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A hook keeps failing.
          description: >-
            {{ $value | humanizePercentage }} of the attempts of the {{ $labels.hook }} hook of
            {{ $labels.keyword }} fail on {{ $labels.instance }}.
          runbook: docs/runbook.md#evrouterhookfailures

      - alert: EvrouterHookSlow
        expr: |
          histogram_quantile(0.95, rate(evrouter_hook_duration_seconds_bucket[30m]))
            > scalar(evrouter:threshold{of="hook_seconds"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A hook is slow.
          description: >-
            The 95th percentile of the {{ $labels.hook }} hook of {{ $labels.keyword }} on
            {{ $labels.instance }} is {{ $value | humanizeDuration }}.
          runbook: docs/runbook.md#evrouterhookslow

      - alert: EvrouterJobsWaiting
        expr: evrouter_waiting_oldest_age_seconds > scalar(evrouter:threshold{of="waiting_seconds"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Jobs wait too long to be routed.
          description: >-
            A job on {{ $labels.instance }} has been idle for {{ $value | humanizeDuration }}. The
            reason is {{ $labels.reason }}.
          runbook: docs/runbook.md#evrouterjobswaiting

      - alert: EvrouterRouteThrottled
        expr: evrouter_route_throttled == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A route is slowed down because its jobs fail.
          description: >-
            Route {{ $labels.route }} on {{ $labels.instance }} went over its
            FailureRateThreshold.
          runbook: docs/runbook.md#evrouterroutethrottled

      - alert: EvrouterLogLag
        expr: evrouter_log_lag_bytes > scalar(evrouter:threshold{of="log_lag_bytes"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: evrouter is behind in reading a log.
          description: >-
            {{ $labels.instance }} has {{ $value | humanize }}B left to read in the
            {{ $labels.log }} log of {{ $labels.schedd }}.
          runbook: docs/runbook.md#evrouterloglag

      - alert: EvrouterLogUnusable
        expr: evrouter_log_usable == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: evrouter cannot use a log.
          description: >-
            {{ $labels.instance }} works without the {{ $labels.log }} log of
            {{ $labels.schedd }}, and is slower.
          runbook: docs/runbook.md#evrouterlogunusable

      - alert: EvrouterBacklog
        expr: evrouter_workqueue_backlog_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: evrouter cannot keep up with the queue.
          description: >-
            {{ $labels.instance }} has had jobs to look at for {{ $value | humanizeDuration }}
            without a break.
          runbook: docs/runbook.md#evrouterbacklog

      - alert: EvrouterStuckPairs
        expr: evrouter_stuck_pairs > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Routed jobs make no progress.
          description: >-
            {{ $labels.instance }} repeats the same step for {{ $value }} jobs.
          runbook: docs/runbook.md#evrouterstuckpairs

      - alert: EvrouterReloadFailed
        expr: evrouter_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: evrouter refused its new configuration.
          description: >-
            {{ $labels.instance }} runs on its last good configuration, which a restart would
            lose.
          runbook: docs/runbook.md#evrouterreloadfailed

      - alert: EvrouterInvalidRoutes
        expr: evrouter_invalid_routes > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Some routes could not be loaded.
          description: >-
            {{ $labels.instance }} runs without {{ $value }} of its routes.
          runbook: docs/runbook.md#evrouterinvalidroutes
