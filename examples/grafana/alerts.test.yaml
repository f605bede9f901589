# promtool test rules alerts.test.yaml
# One value a minute. `_x10 1` is a process that reports once, at minute 10, and exits.
# `ALERTS` lists every alert that fires, so each case also shows that the others are silent.
rule_files: [rules.yaml, alerts.yaml]
group_eval_order: [pi-turn-budget-rules, pi-turn-budget-histograms, pi-turn-budget-alerts]
fuzzy_compare: true

tests:
  - name: one expiry in one process counts as one, for an hour, and is too little traffic to alert on
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="one-shot", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time"}
        values: _x10 1
    promql_expr_test:
      - expr: sum(job:pi_turn_budget_requests:increase1h)
        eval_time: 10m
        exp_samples: [{ labels: "{}", value: 1 }]
      - expr: sum(job:pi_turn_budget_expired:ratio1h)
        eval_time: 10m
        exp_samples: [{ labels: "{}", value: 1 }]
      - expr: sum(job:pi_turn_budget_requests:increase1h)
        eval_time: 69m
        exp_samples: [{ labels: "{}", value: 1 }]
      - expr: sum(job:pi_turn_budget_requests:increase1h)
        eval_time: 71m
        exp_samples: []
      - { expr: ALERTS, eval_time: 15m, exp_samples: [] }

  - name: a long session counts only what it did in the hour
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="session", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="completed"}
        values: 50x499 53x30
      - series: pi_turn_budget_requests_total{job="pi", instance="session", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time"}
        values: 40x499 41x30
    promql_expr_test:
      - expr: sum(job:pi_turn_budget_requests:increase1h)
        eval_time: 510m
        exp_samples: [{ labels: "{}", value: 4 }]
      - expr: sum(job:pi_turn_budget_expired:ratio1h)
        eval_time: 510m
        exp_samples: [{ labels: "{}", value: 0.25 }]
      - { expr: ALERTS, eval_time: 510m, exp_samples: [] }

  - name: a mix of a session and one-shot processes alerts at the tenth request, and ends an hour after the rate does
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="session", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="completed"}
        values: 20x79 28x120
      - series: pi_turn_budget_requests_total{job="pi", instance="one-shot-1", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time"}
        values: _x85 1
      - series: pi_turn_budget_requests_total{job="pi", instance="one-shot-2", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time"}
        values: _x90 1
    promql_expr_test:
      - expr: sum(job:pi_turn_budget_requests:increase1h)
        eval_time: 90m
        exp_samples: [{ labels: "{}", value: 10 }]
      - { expr: ALERTS, eval_time: 89m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS)
        eval_time: 90m
        exp_samples:
          - { labels: '{alertname="PiExpiryRateHigh"}', value: 1 }
      - expr: count by (alertname) (ALERTS)
        eval_time: 195m
        exp_samples:
          - { labels: '{alertname="PiExpiryRateHigh"}', value: 1 }
      - { expr: ALERTS, eval_time: 205m, exp_samples: [] }

  - name: one expiry in ten is tolerated, and neither a spend limit nor a nested expiry adds to it
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="parent", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="completed"}
        values: 7
      - series: pi_turn_budget_requests_total{job="pi", instance="parent", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="usd"}
        values: 2
      - series: pi_turn_budget_requests_total{job="pi", instance="parent", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time"}
        values: 1
      - series: pi_turn_budget_requests_total{job="pi", instance="child", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time", pi_turn_budget_nested="true"}
        values: 5
    promql_expr_test:
      - expr: sum(job:pi_turn_budget_requests:increase1h)
        eval_time: 5m
        exp_samples: [{ labels: "{}", value: 10 }]
      - expr: sum(job:pi_turn_budget_expired:ratio1h)
        eval_time: 5m
        exp_samples: [{ labels: "{}", value: 0.1 }]
      - { expr: ALERTS, eval_time: 5m, exp_samples: [] }

  - name: with no expiry the rate is zero, not missing
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="one-shot", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="completed"}
        values: 1
    promql_expr_test:
      - expr: sum(job:pi_turn_budget_expired:ratio1h)
        eval_time: 5m
        exp_samples: [{ labels: "{}", value: 0 }]

  - name: an idle session raises nothing, however bad its past
    interval: 1m
    input_series:
      - series: pi_turn_budget_armed_total{job="pi", instance="session"}
        values: 40x180
      - series: pi_turn_budget_requests_total{job="pi", instance="session", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="completed"}
        values: 20x180
      - series: pi_turn_budget_requests_total{job="pi", instance="session", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time"}
        values: 20x180
      - series: pi_turn_budget_utilization_bucket{job="pi", instance="session", pi_turn_budget_outcome="released", le="0.9"}
        values: 0x180
      - series: pi_turn_budget_utilization_bucket{job="pi", instance="session", pi_turn_budget_outcome="released", le="+Inf"}
        values: 20x180
    promql_expr_test:
      - expr: sum(job:pi_turn_budget_requests:increase1h)
        eval_time: 2h
        exp_samples: [{ labels: "{}", value: 0 }]
      - expr: sum(job:pi_turn_budget_expired:ratio1h)
        eval_time: 2h
        exp_samples: []
      - { expr: ALERTS, eval_time: 2h, exp_samples: [] }

  - name: the fleet Collector's counters add up across a restart
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="collector-before", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="completed"}
        values: 0 900x79 906x10
      - series: pi_turn_budget_requests_total{job="pi", instance="collector-after", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="completed"}
        values: _x95 0 2x20
      - series: pi_turn_budget_requests_total{job="pi", instance="collector-after", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time"}
        values: _x95 0 2x20
    promql_expr_test:
      - expr: sum(job:pi_turn_budget_requests:increase1h)
        eval_time: 100m
        exp_samples: [{ labels: "{}", value: 10 }]
      - expr: count by (alertname) (ALERTS)
        eval_time: 100m
        exp_samples:
          - { labels: '{alertname="PiExpiryRateHigh"}', value: 1 }

  - name: requests that nearly use up their budget alert at the tenth
    interval: 1m
    input_series:
      - series: pi_turn_budget_utilization_bucket{job="pi", instance="session", pi_turn_budget_outcome="released", le="0.9"}
        values: 7x30
      - series: pi_turn_budget_utilization_bucket{job="pi", instance="session", pi_turn_budget_outcome="released", le="+Inf"}
        values: 9x30
      - series: pi_turn_budget_utilization_bucket{job="pi", instance="one-shot", pi_turn_budget_outcome="released", le="0.9"}
        values: _x10 0
      - series: pi_turn_budget_utilization_bucket{job="pi", instance="one-shot", pi_turn_budget_outcome="released", le="+Inf"}
        values: _x10 1
    promql_expr_test:
      - { expr: ALERTS, eval_time: 9m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS)
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="PiBudgetNearlyUsed"}', value: 1 }

  - name: two near misses in ten are tolerated, and neither expired nor nested requests add to them
    interval: 1m
    input_series:
      - series: pi_turn_budget_utilization_bucket{job="pi", instance="parent", pi_turn_budget_outcome="released", le="0.9"}
        values: 8
      - series: pi_turn_budget_utilization_bucket{job="pi", instance="parent", pi_turn_budget_outcome="released", le="+Inf"}
        values: 10
      - series: pi_turn_budget_utilization_bucket{job="pi", instance="parent", pi_turn_budget_outcome="expired", le="0.9"}
        values: 0
      - series: pi_turn_budget_utilization_bucket{job="pi", instance="parent", pi_turn_budget_outcome="expired", le="+Inf"}
        values: 5
      - series: pi_turn_budget_utilization_bucket{job="pi", instance="child", pi_turn_budget_outcome="released", le="0.9", pi_turn_budget_nested="true"}
        values: 0
      - series: pi_turn_budget_utilization_bucket{job="pi", instance="child", pi_turn_budget_outcome="released", le="+Inf", pi_turn_budget_nested="true"}
        values: 5
    promql_expr_test:
      - { expr: ALERTS, eval_time: 5m, exp_samples: [] }

  - name: a killed one-shot process alerts after five minutes, and for an hour
    interval: 1m
    input_series:
      - series: pi_turn_budget_armed_total{job="pi", instance="killed"}
        values: _x10 1
    promql_expr_test:
      - { expr: ALERTS, eval_time: 14m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS)
        eval_time: 16m
        exp_samples:
          - { labels: '{alertname="PiRequestsVanished"}', value: 1 }
      - { expr: ALERTS, eval_time: 71m, exp_samples: [] }

  - name: a session that is killed loses only its open request
    interval: 1m
    input_series:
      - series: pi_turn_budget_armed_total{job="pi", instance="session"}
        values: 3x99 4
      - series: pi_turn_budget_requests_total{job="pi", instance="session", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="completed"}
        values: 2x100
      - series: pi_turn_budget_requests_total{job="pi", instance="session", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time"}
        values: 1x100
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 110m
        exp_samples:
          - { labels: '{alertname="PiRequestsVanished"}', value: 1 }

  - name: a request that is still running has not vanished, nor has it once it ends
    interval: 1m
    input_series:
      - series: pi_turn_budget_armed_total{job="pi", instance="slow"}
        values: 1x90
      - series: pi_turn_budget_requests_total{job="pi", instance="slow", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="completed"}
        values: _x90 1
    promql_expr_test:
      - expr: sum(job:pi_turn_budget_unknown:count1h)
        eval_time: 30m
        exp_samples: [{ labels: "{}", value: 0 }]
      - expr: sum(job:pi_turn_budget_unknown:count1h)
        eval_time: 100m
        exp_samples: [{ labels: "{}", value: 0 }]
      - { expr: ALERTS, eval_time: 30m, exp_samples: [] }
      - { expr: ALERTS, eval_time: 89m, exp_samples: [] }
      - { expr: ALERTS, eval_time: 100m, exp_samples: [] }

  - name: a sub-agent killed at its parent's deadline has not vanished
    interval: 1m
    input_series:
      - series: pi_turn_budget_armed_total{job="pi", instance="child", pi_turn_budget_nested="true"}
        values: 1
    promql_expr_test:
      - { expr: ALERTS, eval_time: 10m, exp_samples: [] }

  - name: a host with a fixed instance ID restarts, and then half its requests expire
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="host", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="completed"}
        values: 5000x99 _x9 1+1x19 20x90
      - series: pi_turn_budget_requests_total{job="pi", instance="host", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time"}
        values: 40x99 _x9 1+1x19 20x90
    promql_expr_test:
      - { expr: ALERTS, eval_time: 100m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS)
        eval_time: 130m
        exp_samples:
          - { labels: '{alertname="PiExpiryRateHigh"}', value: 1 }
      - expr: round(sum(job:pi_turn_budget_requests:increase1h))
        eval_time: 130m
        exp_samples: [{ labels: "{}", value: 41 }]
      - expr: sum(job:pi_turn_budget_expired:ratio1h)
        eval_time: 130m
        exp_samples: [{ labels: "{}", value: 0.5 }]
      - expr: sum(job:pi_turn_budget_requests:increase1h)
        eval_time: 165m
        exp_samples: [{ labels: "{}", value: 40 }]
      - expr: sum(job:pi_turn_budget_requests:increase1h)
        eval_time: 195m
        exp_samples: [{ labels: "{}", value: 0 }]
      - expr: count(min_over_time(job:pi_turn_budget_requests:increase1h[4h]) < 0) or vector(0)
        eval_time: 195m
        exp_samples: [{ labels: "{}", value: 0 }]

  - name: a restarted counter that has passed its old value counts whole
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="host", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="completed"}
        values: 2x10 _x99 1+1x19
    promql_expr_test:
      - expr: sum(job:pi_turn_budget_requests:increase1h)
        eval_time: 129m
        exp_samples: [{ labels: "{}", value: 20 }]

  - name: a session that reports after five silent days is not counted again
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="laptop", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time"}
        values: 12x10 _x7200 13x10
      - series: pi_turn_budget_cost_total{job="pi", instance="laptop"}
        values: 80x10 _x7200 81x10
    promql_expr_test:
      - expr: sum(job:pi_turn_budget_requests:increase1h)
        eval_time: 120h15m
        exp_samples: [{ labels: "{}", value: 1 }]
      - expr: sum(job:pi_turn_budget_cost:increase1h)
        eval_time: 120h15m
        exp_samples: [{ labels: "{}", value: 1 }]
      - { expr: ALERTS, eval_time: 120h15m, exp_samples: [] }

  - name: eight requests an hour all expire, which alerts at the third and never lets up
    interval: 7m30s
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time"}
        values: 1+1x40
    promql_expr_test:
      - { expr: ALERTS, eval_time: 14m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS)
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="PiExpiryRateHigh"}', value: 1 }
      - expr: sum(count_over_time(ALERTS[285m]))
        eval_time: 5h
        exp_samples: [{ labels: "{}", value: 285 }]

  - name: one request an hour expires each time, which alerts at the third
    interval: 1h
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time"}
        values: 1+1x5
    promql_expr_test:
      - { expr: ALERTS, eval_time: 119m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS)
        eval_time: 2h
        exp_samples:
          - { labels: '{alertname="PiExpiryRateHigh"}', value: 1 }
      - expr: count by (alertname) (ALERTS)
        eval_time: 299m
        exp_samples:
          - { labels: '{alertname="PiExpiryRateHigh"}', value: 1 }

  - name: at eight requests an hour, an expiry every two hours is tolerated
    interval: 1h
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="completed"}
        values: 7 15 22 30 37 45 52 60
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time"}
        values: 1 1 2 2 3 3 4 4
    promql_expr_test:
      - expr: count(count_over_time(ALERTS[8h])) or vector(0)
        eval_time: 7h
        exp_samples: [{ labels: "{}", value: 0 }]

  - name: a rate that hovers at 10% pages once
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="completed"}
        values: 0+1x300
      - series: pi_turn_budget_requests_total{job="pi", instance="flaky", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time"}
        values: 0x8 1x8 2x8 3x8 4x8 5x8 6x8 7x8 8x8 9x8 10x8 11x8 12x8 13x8 14x8 15x8 16x8 17x8 18x8 19x8 20x8 21x8 22x8 23x8 24x8 25x8 26x8 27x8 28x8 29x8 30x8 31x8 32x8 33x8
    promql_expr_test:
      - expr: sum(changes((max(job:pi_turn_budget_trouble:ratio{cause="time"}) > bool 0.1)[3h:1m])) > bool 30
        eval_time: 5h
        exp_samples: [{ labels: "{}", value: 1 }]
      - expr: sum(changes((count(ALERTS) or vector(0))[3h:1m]))
        eval_time: 5h
        exp_samples: [{ labels: "{}", value: 0 }]
      - expr: count by (alertname) (ALERTS)
        eval_time: 5h
        exp_samples:
          - { labels: '{alertname="PiExpiryRateHigh"}', value: 1 }

  - name: wrapped-up requests alert as expiries do, and are not called expired
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="completed"}
        values: 8
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="wrap_up"}
        values: 2
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="PiExpiryRateHigh"}', value: 1 }
      - expr: sum(job:pi_turn_budget_expired:ratio1h)
        eval_time: 5m
        exp_samples: [{ labels: "{}", value: 0 }]

  - name: an hour in which every request fails at the provider
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="error"}
        values: 1+1x60
    promql_expr_test:
      - { expr: ALERTS, eval_time: 1m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS)
        eval_time: 2m
        exp_samples:
          - { labels: '{alertname="PiRequestsFailing"}', value: 1 }
      - expr: count by (alertname) (ALERTS)
        eval_time: 1h
        exp_samples:
          - { labels: '{alertname="PiRequestsFailing"}', value: 1 }

  - name: an hour in which every request is stopped by a spend limit
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="usd"}
        values: 1+1x60
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="tokens"}
        values: 1+1x60
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="tool_calls"}
        values: 1+1x60
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="model_calls"}
        values: 1+1x60
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 1h
        exp_samples:
          - { labels: '{alertname="PiSpendLimitsReached"}', value: 1 }
      - expr: sum(job:pi_turn_budget_trouble:ratio{cause="spend_limit"})
        eval_time: 1h
        exp_samples: [{ labels: "{}", value: 1 }]

  - name: a quarter failing, a quarter at a spend limit and any number stopped by their user are tolerated
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="error"}
        values: 5
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="usd"}
        values: 5
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="aborted"}
        values: 10
    promql_expr_test:
      - { expr: ALERTS, eval_time: 5m, exp_samples: [] }

  - name: refusals alert when no request runs at all
    interval: 1m
    input_series:
      - series: pi_turn_budget_refused_total{job="pi", instance="one-shot-1"}
        values: _x10 1
      - series: pi_turn_budget_refused_total{job="pi", instance="one-shot-2"}
        values: _x20 1
      - series: pi_turn_budget_refused_total{job="pi", instance="one-shot-3"}
        values: _x30 1
    promql_expr_test:
      - { expr: ALERTS, eval_time: 29m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS)
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="PiRequestsRefused"}', value: 1 }

  - name: one refusal in ten is tolerated, and a sub-agent's do not add to it
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="ci", pi_turn_budget_outcome="released", pi_turn_budget_stop_reason="completed"}
        values: 9
      - series: pi_turn_budget_refused_total{job="pi", instance="ci"}
        values: 1
      - series: pi_turn_budget_refused_total{job="pi", instance="child", pi_turn_budget_nested="true"}
        values: 5
    promql_expr_test:
      - { expr: ALERTS, eval_time: 5m, exp_samples: [] }

  - name: spend alerts above $50 in the hour, whatever a session spent before it
    interval: 1m
    input_series:
      - series: pi_turn_budget_cost_total{job="pi", instance="session"}
        values: 40x99 80x30
      - series: pi_turn_budget_cost_total{job="pi", instance="one-shot-1"}
        values: _x105 10
      - series: pi_turn_budget_cost_total{job="pi", instance="one-shot-2"}
        values: _x110 0.01
    promql_expr_test:
      - { expr: ALERTS, eval_time: 109m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS)
        eval_time: 110m
        exp_samples:
          - { labels: '{alertname="PiSpendHigh"}', value: 1 }

  - name: expiries on short-lived hosts add up to one alert
    interval: 1m
    input_series:
      - series: pi_turn_budget_requests_total{job="pi", instance="one-shot-1", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time", host_name="runner-1"}
        values: 1
      - series: pi_turn_budget_requests_total{job="pi", instance="one-shot-2", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time", host_name="runner-2"}
        values: 1
      - series: pi_turn_budget_requests_total{job="pi", instance="one-shot-3", pi_turn_budget_outcome="expired", pi_turn_budget_stop_reason="time", host_name="runner-3"}
        values: 1
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="PiExpiryRateHigh"}', value: 1 }
