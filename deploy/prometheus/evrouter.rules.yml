# The runbook links need evrouter-runbook.html in Prometheus's folder of console templates.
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

      # Held copies as a share of a route's jobs, or of its MaxJobs or MaxIdleJobs.
      - record: evrouter:threshold
        labels: {of: held_share}
        expr: vector(0.5)

      # Fewer held copies than this raise the alert only by filling a limit.
      - record: evrouter:threshold
        labels: {of: held_copies}
        expr: vector(5)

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
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evrouterabsent"

      - alert: EvrouterScheddDown
        expr: evrouter_schedd_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: evrouter cannot reach a schedd.
          description: >-
            {{ $labels.instance }} has lost contact with {{ $labels.schedd }}.
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evrouterschedddown"

      - alert: EvrouterScheddRefusesSubmits
        expr: evrouter_schedd_refuses_submits == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A schedd refuses every copy.
          description: >-
            {{ $labels.schedd }} refuses every copy that {{ $labels.instance }} submits.
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evrouterscheddrefusessubmits"

      - alert: EvrouterNoRoutes
        expr: evrouter_routes == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: evrouter has no routes.
          description: >-
            {{ $labels.instance }} is running, but has no route and so routes no job.
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evrouternoroutes"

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
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evrouterhookfailures"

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
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evrouterhookslow"

      # A wait for a limit, a pause, a roll-out, a take-back or the clock is intended, and left out.
      - alert: EvrouterJobsWaiting
        expr: |
          (
            evrouter_waiting_oldest_age_seconds{reason=~"cooling_down|schedd_down|throttled|unclaimable"}
            or label_replace(evrouter_unmatched_oldest_age_seconds, "reason", "no_route", "", "")
          ) > scalar(evrouter:threshold{of="waiting_seconds"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Jobs wait too long to be routed.
          description: >-
            A job on {{ $labels.instance }} has been idle for {{ $value | humanizeDuration }}. The
            reason is {{ $labels.reason }}.
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evrouterjobswaiting"

      # Held copies are a large share of the route's jobs, or of what one of its limits allows.
      - alert: EvrouterCopiesHeld
        expr: |
          sum without (state) (evrouter_pairs{state="held"})
            >= scalar(evrouter:threshold{of="held_copies"})
            >= sum without (state) (evrouter_pairs) * scalar(evrouter:threshold{of="held_share"})
          or
          sum without (state) (evrouter_pairs{state="held"})
            >= min without (limit) (evrouter_route_limit{limit=~"max_jobs|max_idle_jobs"} > 0)
              * scalar(evrouter:threshold{of="held_share"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Many of a route's copies are held.
          description: >-
            Route {{ $labels.route }} on {{ $labels.instance }} has {{ $value }} held copies.
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evroutercopiesheld"

      # Raise `for` if your copies normally wait longer than this for their first machine.
      - alert: EvrouterCopiesNotStarting
        expr: |
          sum without (state) (evrouter_pairs{state="idle"}) > 0
            unless ignoring (state) evrouter_pairs{state="running"} > 0
            unless increase(evrouter_copies_started_total[5m]) > 0
            unless evrouter_route_take_back_seconds > 0
            unless evrouter_route_paused == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: None of a route's copies start.
          description: >-
            Route {{ $labels.route }} on {{ $labels.instance }} has {{ $value }} idle copies, and
            none has run for an hour.
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evroutercopiesnotstarting"

      - alert: EvrouterRouteThrottled
        expr: evrouter_route_throttled == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A route is slowed down because its jobs fail.
          description: >-
            Route {{ $labels.route }} on {{ $labels.instance }} went over its
            FailureRateThreshold.
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evrouterroutethrottled"

      - alert: EvrouterLogLag
        expr: evrouter_log_lag_bytes > scalar(evrouter:threshold{of="log_lag_bytes"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: evrouter is behind in reading a log.
          description: >-
            {{ $labels.instance }} has {{ $value | humanize }}B left to read in the
            {{ $labels.log }} log of {{ $labels.schedd }}.
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evrouterloglag"

      - alert: EvrouterLogUnusable
        expr: evrouter_log_usable == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: evrouter cannot use a log.
          description: >-
            {{ $labels.instance }} works without the {{ $labels.log }} log of
            {{ $labels.schedd }}, and is slower.
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evrouterlogunusable"

      - alert: EvrouterBacklog
        expr: evrouter_workqueue_backlog_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: evrouter cannot keep up with the queue.
          description: >-
            {{ $labels.instance }} has had jobs to look at for {{ $value | humanizeDuration }}
            without a break.
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evrouterbacklog"

      - alert: EvrouterStuckPairs
        expr: evrouter_stuck_pairs > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Routed jobs make no progress.
          description: >-
            {{ $labels.instance }} repeats the same step for {{ $value }} jobs.
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evrouterstuckpairs"

      - alert: EvrouterReloadFailed
        expr: evrouter_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: evrouter refused its new configuration.
          description: >-
            {{ $labels.instance }} runs on its last good configuration, which a restart would
            lose.
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evrouterreloadfailed"

      - alert: EvrouterInvalidRoutes
        expr: evrouter_invalid_routes > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Some routes could not be loaded.
          description: >-
            {{ $labels.instance }} runs without {{ $value }} of its routes.
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evrouterinvalidroutes"

      - alert: EvrouterConfigErrors
        expr: evrouter_config_errors > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The configuration in force has errors.
          description: >-
            {{ $labels.instance }} runs with {{ $value }} errors in its routes or settings.
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evrouterconfigerrors"

      - alert: EvrouterGeneratedRoutesStale
        expr: evrouter_generated_routes_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The program that prints routes keeps failing.
          description: >-
            EVROUTER_ROUTES_COMMAND on {{ $labels.instance }} keeps failing, so its routes are out
            of date.
          runbook: "{{ $externalURL }}/consoles/evrouter-runbook.html#evroutergeneratedroutesstale"
