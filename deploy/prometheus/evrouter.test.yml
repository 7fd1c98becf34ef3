# promtool test rules evrouter.test.yml
# Series have one sample a minute.
rule_files: [evrouter.rules.yml]
evaluation_interval: 1m

tests:
  - name: EvrouterAbsent fires when scrapes fail
    interval: 1m
    input_series:
      - series: 'up{instance="ap", job="evrouter"}'
        values: 1 0x5
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterAbsent", alertstate="firing"})'
        eval_time: 4m
        exp_samples:
          - {labels: '{instance="ap", job="evrouter"}', value: 1}

  - name: EvrouterAbsent is quiet through a restart
    interval: 1m
    input_series:
      - series: 'up{instance="ap", job="evrouter"}'
        values: 1 1 0 0 1
    alert_rule_test:
      - {alertname: EvrouterAbsent, eval_time: 3m, exp_alerts: []}

  - name: EvrouterAbsent fires when there is no target
    interval: 1m
    input_series:
      - series: 'up{instance="ap", job="node"}'
        values: 1x5
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterAbsent", alertstate="firing"})'
        eval_time: 4m
        exp_samples:
          - {labels: '{job="evrouter"}', value: 1}

  - name: EvrouterScheddDown fires when contact is lost
    interval: 1m
    input_series:
      - series: 'evrouter_schedd_up{instance="ap", schedd="schedd2"}'
        values: 1 0x10
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterScheddDown", alertstate="firing"})'
        eval_time: 7m
        exp_samples:
          - {labels: '{instance="ap", schedd="schedd2"}', value: 1}

  - name: EvrouterScheddDown is quiet through a schedd's restart
    interval: 1m
    input_series:
      - series: 'evrouter_schedd_up{instance="ap", schedd="schedd2"}'
        values: 1x4 0 0 0 1
    alert_rule_test:
      - {alertname: EvrouterScheddDown, eval_time: 7m, exp_alerts: []}

  - name: EvrouterScheddRefusesSubmits fires when the refusals go on
    interval: 1m
    input_series:
      - series: 'evrouter_schedd_refuses_submits{instance="ap", schedd="schedd1"}'
        values: 0 1x10
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterScheddRefusesSubmits", alertstate="firing"})'
        eval_time: 7m
        exp_samples:
          - {labels: '{instance="ap", schedd="schedd1"}', value: 1}

  - name: EvrouterScheddRefusesSubmits is quiet once a copy is taken
    interval: 1m
    input_series:
      - series: 'evrouter_schedd_refuses_submits{instance="ap", schedd="schedd1"}'
        values: 0 1 1 0x10
    alert_rule_test:
      - {alertname: EvrouterScheddRefusesSubmits, eval_time: 7m, exp_alerts: []}

  - name: EvrouterNoRoutes fires when the last route has gone
    interval: 1m
    input_series:
      - series: 'evrouter_routes{instance="ap"}'
        values: 2 0x10
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterNoRoutes", alertstate="firing"})'
        eval_time: 7m
        exp_samples:
          - {labels: '{instance="ap"}', value: 1}

  - name: EvrouterNoRoutes is quiet while generated routes are on their way
    interval: 1m
    input_series:
      - series: 'evrouter_routes{instance="ap"}'
        values: 0 0 1x10
    alert_rule_test:
      - {alertname: EvrouterNoRoutes, eval_time: 7m, exp_alerts: []}

  - name: EvrouterHookFailures fires when all reasons add up to 12 %
    interval: 1m
    input_series:
      - series: 'evrouter_hook_failures_total{instance="ap", keyword="SITE", hook="translate", reason="exit"}'
        values: 0+6x60
      - series: 'evrouter_hook_failures_total{instance="ap", keyword="SITE", hook="translate", reason="timeout"}'
        values: 0+6x60
      - series: 'evrouter_hook_duration_seconds_count{instance="ap", keyword="SITE", hook="translate"}'
        values: 0+100x60
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterHookFailures", alertstate="firing"})'
        eval_time: 30m
        exp_samples:
          - {labels: '{instance="ap", keyword="SITE", hook="translate"}', value: 1}

  - name: EvrouterHookFailures is quiet at 8 %
    interval: 1m
    input_series:
      - series: 'evrouter_hook_failures_total{instance="ap", keyword="SITE", hook="translate", reason="exit"}'
        values: 0+4x60
      - series: 'evrouter_hook_failures_total{instance="ap", keyword="SITE", hook="translate", reason="timeout"}'
        values: 0+4x60
      - series: 'evrouter_hook_duration_seconds_count{instance="ap", keyword="SITE", hook="translate"}'
        values: 0+100x60
    alert_rule_test:
      - {alertname: EvrouterHookFailures, eval_time: 30m, exp_alerts: []}

  - name: EvrouterHookFailures is quiet when the hook never runs
    interval: 1m
    input_series:
      - series: 'evrouter_hook_failures_total{instance="ap", keyword="SITE", hook="translate", reason="exit"}'
        values: 0x60
      - series: 'evrouter_hook_failures_total{instance="ap", keyword="SITE", hook="translate", reason="timeout"}'
        values: 0x60
      - series: 'evrouter_hook_duration_seconds_count{instance="ap", keyword="SITE", hook="translate"}'
        values: 0x60
    alert_rule_test:
      - {alertname: EvrouterHookFailures, eval_time: 30m, exp_alerts: []}

  - name: EvrouterHookSlow fires when a tenth of the attempts are slow
    interval: 1m
    input_series:
      - series: 'evrouter_hook_duration_seconds_bucket{instance="ap", keyword="SITE", hook="translate", le="120.0"}'
        values: 0+90x60
      - series: 'evrouter_hook_duration_seconds_bucket{instance="ap", keyword="SITE", hook="translate", le="300.0"}'
        values: 0+90x60
      - series: 'evrouter_hook_duration_seconds_bucket{instance="ap", keyword="SITE", hook="translate", le="600.0"}'
        values: 0+100x60
      - series: 'evrouter_hook_duration_seconds_bucket{instance="ap", keyword="SITE", hook="translate", le="+Inf"}'
        values: 0+100x60
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterHookSlow", alertstate="firing"})'
        eval_time: 30m
        exp_samples:
          - {labels: '{instance="ap", keyword="SITE", hook="translate"}', value: 1}

  - name: EvrouterHookSlow is quiet when few attempts are slow
    interval: 1m
    input_series:
      - series: 'evrouter_hook_duration_seconds_bucket{instance="ap", keyword="SITE", hook="translate", le="120.0"}'
        values: 0+98x60
      - series: 'evrouter_hook_duration_seconds_bucket{instance="ap", keyword="SITE", hook="translate", le="300.0"}'
        values: 0+98x60
      - series: 'evrouter_hook_duration_seconds_bucket{instance="ap", keyword="SITE", hook="translate", le="600.0"}'
        values: 0+100x60
      - series: 'evrouter_hook_duration_seconds_bucket{instance="ap", keyword="SITE", hook="translate", le="+Inf"}'
        values: 0+100x60
    alert_rule_test:
      - {alertname: EvrouterHookSlow, eval_time: 30m, exp_alerts: []}

  - name: EvrouterJobsWaiting fires well before a CE holds the job
    interval: 1m
    input_series:
      - series: 'evrouter_waiting_oldest_age_seconds{instance="ap", reason="throttled"}'
        values: 0+60x30
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterJobsWaiting", alertstate="firing"})'
        eval_time: 17m
        exp_samples:
          - {labels: '{instance="ap", reason="throttled"}', value: 1}

  - name: EvrouterJobsWaiting is quiet while the line moves
    interval: 1m
    input_series:
      - series: 'evrouter_waiting_oldest_age_seconds{instance="ap", reason="throttled"}'
        values: 540x30
    alert_rule_test:
      - {alertname: EvrouterJobsWaiting, eval_time: 30m, exp_alerts: []}

  - name: EvrouterJobsWaiting fires for a job that no route will match
    interval: 1m
    input_series:
      - series: 'evrouter_unmatched_oldest_age_seconds{instance="ap"}'
        values: 0+60x30
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterJobsWaiting", alertstate="firing"})'
        eval_time: 17m
        exp_samples:
          - {labels: '{instance="ap", reason="no_route"}', value: 1}

  - name: EvrouterJobsWaiting is quiet for a job that a route may match in time
    interval: 1m
    input_series:
      - series: 'evrouter_waiting_oldest_age_seconds{instance="ap", reason="no_route"}'
        values: 0+60x30
      - series: 'evrouter_unmatched_oldest_age_seconds{instance="ap"}'
        values: 0x30
    alert_rule_test:
      - {alertname: EvrouterJobsWaiting, eval_time: 30m, exp_alerts: []}

  - name: EvrouterJobsWaiting is quiet for every intended wait
    interval: 1m
    input_series:
      - series: 'evrouter_waiting_oldest_age_seconds{instance="ap", reason="max_jobs"}'
        values: 0+60x30
      - series: 'evrouter_waiting_oldest_age_seconds{instance="ap", reason="max_idle_jobs"}'
        values: 0+60x30
      - series: 'evrouter_waiting_oldest_age_seconds{instance="ap", reason="max_idle_edited_jobs"}'
        values: 0+60x30
      - series: 'evrouter_waiting_oldest_age_seconds{instance="ap", reason="max_jobs_per_minute"}'
        values: 0+60x30
      - series: 'evrouter_waiting_oldest_age_seconds{instance="ap", reason="router_max_jobs"}'
        values: 0+60x30
      - series: 'evrouter_waiting_oldest_age_seconds{instance="ap", reason="paused"}'
        values: 0+60x30
      - series: 'evrouter_waiting_oldest_age_seconds{instance="ap", reason="outside_share"}'
        values: 0+60x30
      - series: 'evrouter_waiting_oldest_age_seconds{instance="ap", reason="taken_back"}'
        values: 0+60x30
    alert_rule_test:
      - {alertname: EvrouterJobsWaiting, eval_time: 30m, exp_alerts: []}

  - name: EvrouterCopiesHeld fires when most copies of a roomy route are held
    interval: 1m
    input_series:
      - series: 'evrouter_pairs{instance="ap", route="far", state="held"}'
        values: 30x20
      - series: 'evrouter_pairs{instance="ap", route="far", state="running"}'
        values: 10x20
      - series: 'evrouter_route_limit{instance="ap", route="far", limit="max_jobs"}'
        values: 10000x20
      - series: 'evrouter_route_limit{instance="ap", route="far", limit="max_idle_jobs"}'
        values: 2000x20
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterCopiesHeld", alertstate="firing"})'
        eval_time: 16m
        exp_samples:
          - {labels: '{instance="ap", route="far"}', value: 1}

  - name: EvrouterCopiesHeld fires when held copies fill MaxIdleJobs
    interval: 1m
    input_series:
      - series: 'evrouter_pairs{instance="ap", route="far", state="held"}'
        values: 2x20
      - series: 'evrouter_pairs{instance="ap", route="far", state="running"}'
        values: 900x20
      - series: 'evrouter_route_limit{instance="ap", route="far", limit="max_jobs"}'
        values: 1000x20
      - series: 'evrouter_route_limit{instance="ap", route="far", limit="max_idle_jobs"}'
        values: 2x20
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterCopiesHeld", alertstate="firing"})'
        eval_time: 16m
        exp_samples:
          - {labels: '{instance="ap", route="far"}', value: 1}

  - name: EvrouterCopiesHeld is quiet for a few among many
    interval: 1m
    input_series:
      - series: 'evrouter_pairs{instance="ap", route="far", state="held"}'
        values: 10x20
      - series: 'evrouter_pairs{instance="ap", route="far", state="running"}'
        values: 900x20
      - series: 'evrouter_route_limit{instance="ap", route="far", limit="max_jobs"}'
        values: 1000x20
      - series: 'evrouter_route_limit{instance="ap", route="far", limit="max_idle_jobs"}'
        values: 50x20
    alert_rule_test:
      - {alertname: EvrouterCopiesHeld, eval_time: 16m, exp_alerts: []}

  - name: EvrouterCopiesHeld is quiet for one held job on a route that is being drained
    interval: 1m
    input_series:
      - series: 'evrouter_pairs{instance="ap", route="far", state="held"}'
        values: 1x20
      - series: 'evrouter_pairs{instance="ap", route="far", state="running"}'
        values: 0x20
      - series: 'evrouter_route_limit{instance="ap", route="far", limit="max_jobs"}'
        values: 0x20
      - series: 'evrouter_route_limit{instance="ap", route="far", limit="max_idle_jobs"}'
        values: 50x20
    alert_rule_test:
      - {alertname: EvrouterCopiesHeld, eval_time: 16m, exp_alerts: []}

  - name: EvrouterCopiesNotStarting fires when copies only wait
    interval: 1m
    input_series:
      - series: 'evrouter_pairs{instance="ap", route="far", state="idle"}'
        values: 20x90
      - series: 'evrouter_pairs{instance="ap", route="far", state="running"}'
        values: 0x90
      - series: 'evrouter_copies_started_total{instance="ap", route="far"}'
        values: 7x90
      - series: 'evrouter_route_take_back_seconds{instance="ap", route="far"}'
        values: 0x90
      - series: 'evrouter_route_paused{instance="ap", route="far"}'
        values: 0x90
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterCopiesNotStarting", alertstate="firing"})'
        eval_time: 61m
        exp_samples:
          - {labels: '{instance="ap", route="far"}', value: 1}

  - name: EvrouterCopiesNotStarting is quiet while the destination is full of running copies
    interval: 1m
    input_series:
      - series: 'evrouter_pairs{instance="ap", route="far", state="idle"}'
        values: 20x90
      - series: 'evrouter_pairs{instance="ap", route="far", state="running"}'
        values: 80x90
      - series: 'evrouter_copies_started_total{instance="ap", route="far"}'
        values: 7x90
      - series: 'evrouter_route_take_back_seconds{instance="ap", route="far"}'
        values: 0x90
      - series: 'evrouter_route_paused{instance="ap", route="far"}'
        values: 0x90
    alert_rule_test:
      - {alertname: EvrouterCopiesNotStarting, eval_time: 61m, exp_alerts: []}

  - name: EvrouterCopiesNotStarting is quiet when copies start and end between scrapes
    interval: 1m
    input_series:
      - series: 'evrouter_pairs{instance="ap", route="far", state="idle"}'
        values: 20x90
      - series: 'evrouter_pairs{instance="ap", route="far", state="running"}'
        values: 0x90
      - series: 'evrouter_copies_started_total{instance="ap", route="far"}'
        values: 0x30 1x60
      - series: 'evrouter_route_take_back_seconds{instance="ap", route="far"}'
        values: 0x90
      - series: 'evrouter_route_paused{instance="ap", route="far"}'
        values: 0x90
    alert_rule_test:
      - {alertname: EvrouterCopiesNotStarting, eval_time: 61m, exp_alerts: []}

  - name: EvrouterCopiesNotStarting is quiet for a route that takes its jobs back
    interval: 1m
    input_series:
      - series: 'evrouter_pairs{instance="ap", route="far", state="idle"}'
        values: 20x90
      - series: 'evrouter_pairs{instance="ap", route="far", state="running"}'
        values: 0x90
      - series: 'evrouter_copies_started_total{instance="ap", route="far"}'
        values: 7x90
      - series: 'evrouter_route_take_back_seconds{instance="ap", route="far"}'
        values: 7200x90
      - series: 'evrouter_route_paused{instance="ap", route="far"}'
        values: 0x90
    alert_rule_test:
      - {alertname: EvrouterCopiesNotStarting, eval_time: 61m, exp_alerts: []}

  - name: EvrouterCopiesNotStarting is quiet for a paused route
    interval: 1m
    input_series:
      - series: 'evrouter_pairs{instance="ap", route="far", state="idle"}'
        values: 20x90
      - series: 'evrouter_pairs{instance="ap", route="far", state="running"}'
        values: 0x90
      - series: 'evrouter_copies_started_total{instance="ap", route="far"}'
        values: 7x90
      - series: 'evrouter_route_take_back_seconds{instance="ap", route="far"}'
        values: 0x90
      - series: 'evrouter_route_paused{instance="ap", route="far"}'
        values: 1x90
    alert_rule_test:
      - {alertname: EvrouterCopiesNotStarting, eval_time: 61m, exp_alerts: []}

  - name: EvrouterRouteThrottled fires when the throttle stays
    interval: 1m
    input_series:
      - series: 'evrouter_route_throttled{instance="ap", route="far"}'
        values: 0 1x30
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterRouteThrottled", alertstate="firing"})'
        eval_time: 17m
        exp_samples:
          - {labels: '{instance="ap", route="far"}', value: 1}

  - name: EvrouterRouteThrottled is quiet for one throttled interval
    interval: 1m
    input_series:
      - series: 'evrouter_route_throttled{instance="ap", route="far"}'
        values: 0x6 1x10 0x10
    alert_rule_test:
      - {alertname: EvrouterRouteThrottled, eval_time: 17m, exp_alerts: []}

  - name: EvrouterLogLag fires when the lag grows
    interval: 1m
    input_series:
      - series: 'evrouter_log_lag_bytes{instance="ap", schedd="schedd1", log="event"}'
        values: 0+2000000x10
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterLogLag", alertstate="firing"})'
        eval_time: 7m
        exp_samples:
          - {labels: '{instance="ap", schedd="schedd1", log="event"}', value: 1}

  - name: EvrouterLogLag is quiet for a burst
    interval: 1m
    input_series:
      - series: 'evrouter_log_lag_bytes{instance="ap", schedd="schedd1", log="event"}'
        values: 100x5 9000000 5000000 100
    alert_rule_test:
      - {alertname: EvrouterLogLag, eval_time: 7m, exp_alerts: []}

  - name: EvrouterLogUnusable fires when the log stays unusable
    interval: 1m
    input_series:
      - series: 'evrouter_log_usable{instance="ap", schedd="schedd1", log="event"}'
        values: 0x30
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterLogUnusable", alertstate="firing"})'
        eval_time: 16m
        exp_samples:
          - {labels: '{instance="ap", schedd="schedd1", log="event"}', value: 1}

  - name: EvrouterLogUnusable is quiet when the log appears late
    interval: 1m
    input_series:
      - series: 'evrouter_log_usable{instance="ap", schedd="schedd1", log="event"}'
        values: 0x5 1x30
    alert_rule_test:
      - {alertname: EvrouterLogUnusable, eval_time: 16m, exp_alerts: []}

  - name: EvrouterBacklog fires when the work never ends
    interval: 1m
    input_series:
      - series: 'evrouter_workqueue_backlog_seconds{instance="ap"}'
        values: 0+60x10
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterBacklog", alertstate="firing"})'
        eval_time: 8m
        exp_samples:
          - {labels: '{instance="ap"}', value: 1}

  - name: EvrouterBacklog is quiet after a long burst
    interval: 1m
    input_series:
      - series: 'evrouter_workqueue_backlog_seconds{instance="ap"}'
        values: 0 60 120 180 0x10
    alert_rule_test:
      - {alertname: EvrouterBacklog, eval_time: 8m, exp_alerts: []}

  - name: EvrouterStuckPairs fires when a job stays stuck
    interval: 1m
    input_series:
      - series: 'evrouter_stuck_pairs{instance="ap"}'
        values: 0 1x10
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterStuckPairs", alertstate="firing"})'
        eval_time: 7m
        exp_samples:
          - {labels: '{instance="ap"}', value: 1}

  - name: EvrouterStuckPairs is quiet once the job moves on
    interval: 1m
    input_series:
      - series: 'evrouter_stuck_pairs{instance="ap"}'
        values: 0 1 1 0x10
    alert_rule_test:
      - {alertname: EvrouterStuckPairs, eval_time: 7m, exp_alerts: []}

  - name: EvrouterReloadFailed fires when the mistake stays
    interval: 1m
    input_series:
      - series: 'evrouter_config_last_reload_successful{instance="ap"}'
        values: 1 0x10
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterReloadFailed", alertstate="firing"})'
        eval_time: 7m
        exp_samples:
          - {labels: '{instance="ap"}', value: 1}

  - name: EvrouterReloadFailed is quiet once the mistake is put right
    interval: 1m
    input_series:
      - series: 'evrouter_config_last_reload_successful{instance="ap"}'
        values: 1 0 0 1x10
    alert_rule_test:
      - {alertname: EvrouterReloadFailed, eval_time: 7m, exp_alerts: []}

  - name: EvrouterInvalidRoutes fires when a route is broken
    interval: 1m
    input_series:
      - series: 'evrouter_invalid_routes{instance="ap"}'
        values: 1x10
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterInvalidRoutes", alertstate="firing"})'
        eval_time: 7m
        exp_samples:
          - {labels: '{instance="ap"}', value: 1}

  - name: EvrouterInvalidRoutes is quiet when all routes load
    interval: 1m
    input_series:
      - series: 'evrouter_invalid_routes{instance="ap"}'
        values: 0x10
    alert_rule_test:
      - {alertname: EvrouterInvalidRoutes, eval_time: 7m, exp_alerts: []}

  - name: EvrouterConfigErrors fires when the daemon has started with an error
    interval: 1m
    input_series:
      - series: 'evrouter_config_errors{instance="ap"}'
        values: 1x10
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterConfigErrors", alertstate="firing"})'
        eval_time: 7m
        exp_samples:
          - {labels: '{instance="ap"}', value: 1}

  - name: EvrouterConfigErrors is quiet once the error is put right
    interval: 1m
    input_series:
      - series: 'evrouter_config_errors{instance="ap"}'
        values: 1 1 0x10
    alert_rule_test:
      - {alertname: EvrouterConfigErrors, eval_time: 7m, exp_alerts: []}

  - name: EvrouterGeneratedRoutesStale fires when the program keeps failing
    interval: 1m
    input_series:
      - series: 'evrouter_generated_routes_stale{instance="ap"}'
        values: 0 1x10
    promql_expr_test:
      - expr: 'sum without (alertname, alertstate, severity)
          (ALERTS{alertname="EvrouterGeneratedRoutesStale", alertstate="firing"})'
        eval_time: 7m
        exp_samples:
          - {labels: '{instance="ap"}', value: 1}

  - name: EvrouterGeneratedRoutesStale is quiet once the program succeeds
    interval: 1m
    input_series:
      - series: 'evrouter_generated_routes_stale{instance="ap"}'
        values: 0 1 1 0x10
    alert_rule_test:
      - {alertname: EvrouterGeneratedRoutesStale, eval_time: 7m, exp_alerts: []}
