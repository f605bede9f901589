# The series to build on. All have the label job, and all but the ratios have vcs_repository_name and
# host_name if attribution is on. The first three exist for six hours too, ending in increase6h.
#
# job:pi_turn_budget_requests:increase1h                 Requests that ended, by pi_turn_budget_outcome
#                                                        and pi_turn_budget_stop_reason
# job:pi_turn_budget_refused:increase1h                  Requests that never ran
# job:pi_turn_budget_trouble:increase1h                  By cause: time, error, spend_limit or refused
# job:pi_turn_budget_trouble:ratio                       By cause, the share that the alerts compare
# job:pi_turn_budget_expired:ratio1h                     The share of ended requests that expired
# job:pi_turn_budget_cost:increase1h                     Dollars, by gen_ai_request_model
# job:pi_turn_budget_unknown:count1h                     Requests left open by a process that fell silent
# job:pi_turn_budget_duration_seconds_bucket:increase1h  Histograms, by pi_turn_budget_outcome, of the
# job:pi_turn_budget_duration_seconds_sum:increase1h     seconds that requests took
# job:pi_turn_budget_utilization_bucket:increase1h       and of the share of their time budget
# job:pi_turn_budget_utilization_sum:increase1h          that they used
#
# A `pi -p` process may write a single sample, in which increase() sees no growth. So a series counts as:
#   1. what increase() says, if its counter restarted within the window; or else
#   2. its last value less its last value before the window, unless it restarted in between; or else
#   3. its last value, since it is new.

groups:
  - name: pi-turn-budget-rules
    rules:
      - record: job:pi_turn_budget_requests:increase1h
        expr: |-
          sum by (job, vcs_repository_name, host_name, pi_turn_budget_outcome, pi_turn_budget_stop_reason) (
            increase(pi_turn_budget_requests_total{pi_turn_budget_nested!="true"}[1h]) and resets(pi_turn_budget_requests_total{pi_turn_budget_nested!="true"}[1h]) > 0
            or last_over_time(pi_turn_budget_requests_total{pi_turn_budget_nested!="true"}[1h]) - (
              last_over_time(pi_turn_budget_requests_total{pi_turn_budget_nested!="true"}[15d] offset 1h) <= min_over_time(pi_turn_budget_requests_total{pi_turn_budget_nested!="true"}[1h])
            )
            or last_over_time(pi_turn_budget_requests_total{pi_turn_budget_nested!="true"}[1h])
          )

      - record: job:pi_turn_budget_refused:increase1h
        expr: |-
          sum by (job, vcs_repository_name, host_name) (
            increase(pi_turn_budget_refused_total{pi_turn_budget_nested!="true"}[1h]) and resets(pi_turn_budget_refused_total{pi_turn_budget_nested!="true"}[1h]) > 0
            or last_over_time(pi_turn_budget_refused_total{pi_turn_budget_nested!="true"}[1h]) - (
              last_over_time(pi_turn_budget_refused_total{pi_turn_budget_nested!="true"}[15d] offset 1h) <= min_over_time(pi_turn_budget_refused_total{pi_turn_budget_nested!="true"}[1h])
            )
            or last_over_time(pi_turn_budget_refused_total{pi_turn_budget_nested!="true"}[1h])
          )

      - record: job:pi_turn_budget_trouble:increase1h
        labels:
          cause: time
        expr: sum by (job, vcs_repository_name, host_name) (job:pi_turn_budget_requests:increase1h{pi_turn_budget_stop_reason=~"time|wrap_up"})

      - record: job:pi_turn_budget_trouble:increase1h
        labels:
          cause: spend_limit
        expr: sum by (job, vcs_repository_name, host_name) (job:pi_turn_budget_requests:increase1h{pi_turn_budget_stop_reason=~"usd|tokens|tool_calls|model_calls"})

      - record: job:pi_turn_budget_trouble:increase1h
        labels:
          cause: error
        expr: sum by (job, vcs_repository_name, host_name) (job:pi_turn_budget_requests:increase1h{pi_turn_budget_stop_reason=~"error"})

      - record: job:pi_turn_budget_trouble:increase1h
        labels:
          cause: refused
        expr: sum by (job, vcs_repository_name, host_name) (job:pi_turn_budget_refused:increase1h)

      - record: job:pi_turn_budget_requests:increase6h
        expr: |-
          sum by (job, vcs_repository_name, host_name, pi_turn_budget_outcome, pi_turn_budget_stop_reason) (
            increase(pi_turn_budget_requests_total{pi_turn_budget_nested!="true"}[6h]) and resets(pi_turn_budget_requests_total{pi_turn_budget_nested!="true"}[6h]) > 0
            or last_over_time(pi_turn_budget_requests_total{pi_turn_budget_nested!="true"}[6h]) - (
              last_over_time(pi_turn_budget_requests_total{pi_turn_budget_nested!="true"}[15d] offset 6h) <= min_over_time(pi_turn_budget_requests_total{pi_turn_budget_nested!="true"}[6h])
            )
            or last_over_time(pi_turn_budget_requests_total{pi_turn_budget_nested!="true"}[6h])
          )

      - record: job:pi_turn_budget_refused:increase6h
        expr: |-
          sum by (job, vcs_repository_name, host_name) (
            increase(pi_turn_budget_refused_total{pi_turn_budget_nested!="true"}[6h]) and resets(pi_turn_budget_refused_total{pi_turn_budget_nested!="true"}[6h]) > 0
            or last_over_time(pi_turn_budget_refused_total{pi_turn_budget_nested!="true"}[6h]) - (
              last_over_time(pi_turn_budget_refused_total{pi_turn_budget_nested!="true"}[15d] offset 6h) <= min_over_time(pi_turn_budget_refused_total{pi_turn_budget_nested!="true"}[6h])
            )
            or last_over_time(pi_turn_budget_refused_total{pi_turn_budget_nested!="true"}[6h])
          )

      - record: job:pi_turn_budget_trouble:increase6h
        labels:
          cause: time
        expr: sum by (job, vcs_repository_name, host_name) (job:pi_turn_budget_requests:increase6h{pi_turn_budget_stop_reason=~"time|wrap_up"})

      - record: job:pi_turn_budget_trouble:increase6h
        labels:
          cause: spend_limit
        expr: sum by (job, vcs_repository_name, host_name) (job:pi_turn_budget_requests:increase6h{pi_turn_budget_stop_reason=~"usd|tokens|tool_calls|model_calls"})

      - record: job:pi_turn_budget_trouble:increase6h
        labels:
          cause: error
        expr: sum by (job, vcs_repository_name, host_name) (job:pi_turn_budget_requests:increase6h{pi_turn_budget_stop_reason=~"error"})

      - record: job:pi_turn_budget_trouble:increase6h
        labels:
          cause: refused
        expr: sum by (job, vcs_repository_name, host_name) (job:pi_turn_budget_refused:increase6h)

      # A sub-agent's cost is included: each dollar is reported by the process that spent it.
      - record: job:pi_turn_budget_cost:increase1h
        expr: |-
          sum by (job, vcs_repository_name, host_name, gen_ai_request_model) (
            increase(pi_turn_budget_cost_total[1h]) and resets(pi_turn_budget_cost_total[1h]) > 0
            or last_over_time(pi_turn_budget_cost_total[1h]) - (
              last_over_time(pi_turn_budget_cost_total[15d] offset 1h) <= min_over_time(pi_turn_budget_cost_total[1h])
            )
            or last_over_time(pi_turn_budget_cost_total[1h])
          )

      # Absent for an hour with no requests.
      - record: job:pi_turn_budget_expired:ratio1h
        expr: |-
          (
            sum by (job) (job:pi_turn_budget_requests:increase1h{pi_turn_budget_outcome="expired"})
            or 0 * sum by (job) (job:pi_turn_budget_requests:increase1h)
          )
          / (sum by (job) (job:pi_turn_budget_requests:increase1h) > 0)

      # Each cause's share of the last hour's requests. An hour with fewer than ten says too little,
      # so it is then the share of six hours, if the cause struck three times in those and once in this one.
      - record: job:pi_turn_budget_trouble:ratio
        expr: |-
          sum by (job, cause) (job:pi_turn_budget_trouble:increase1h)
            / on (job) group_left () (sum by (job) (job:pi_turn_budget_requests:increase1h or job:pi_turn_budget_refused:increase1h) >= 10)
          or (sum by (job, cause) (job:pi_turn_budget_trouble:increase6h) >= 3)
            / on (job) group_left () sum by (job) (job:pi_turn_budget_requests:increase6h or job:pi_turn_budget_refused:increase6h)
            and sum by (job, cause) (job:pi_turn_budget_trouble:increase1h) > 0

      # Requests armed and never ended, in processes that have been silent for five minutes.
      # A live process reports every minute, so a request that is still running is not among them.
      - record: job:pi_turn_budget_unknown:count1h
        expr: |-
          sum by (job, vcs_repository_name, host_name) (
            (
              sum by (job, vcs_repository_name, host_name, instance, pi_turn_budget_process) (last_over_time(pi_turn_budget_armed_total{pi_turn_budget_nested!="true"}[1h]))
              - sum by (job, vcs_repository_name, host_name, instance, pi_turn_budget_process) (last_over_time(pi_turn_budget_requests_total{pi_turn_budget_nested!="true"}[1h]))
              or sum by (job, vcs_repository_name, host_name, instance, pi_turn_budget_process) (last_over_time(pi_turn_budget_armed_total{pi_turn_budget_nested!="true"}[1h]))
            ) > 0
            unless on (job, vcs_repository_name, host_name, instance, pi_turn_budget_process) present_over_time(pi_turn_budget_armed_total[5m])
          )
          or 0 * sum by (job, vcs_repository_name, host_name) (present_over_time(pi_turn_budget_armed_total[1h]))
  - name: pi-turn-budget-histograms
    interval: 2m
    rules:
      - record: job:pi_turn_budget_duration_seconds_bucket:increase1h
        expr: |-
          sum by (job, vcs_repository_name, host_name, pi_turn_budget_outcome, le) (
            increase(pi_turn_budget_duration_seconds_bucket{pi_turn_budget_nested!="true"}[1h]) and resets(pi_turn_budget_duration_seconds_bucket{pi_turn_budget_nested!="true"}[1h]) > 0
            or last_over_time(pi_turn_budget_duration_seconds_bucket{pi_turn_budget_nested!="true"}[1h]) - (
              last_over_time(pi_turn_budget_duration_seconds_bucket{pi_turn_budget_nested!="true"}[15d] offset 1h) <= min_over_time(pi_turn_budget_duration_seconds_bucket{pi_turn_budget_nested!="true"}[1h])
            )
            or last_over_time(pi_turn_budget_duration_seconds_bucket{pi_turn_budget_nested!="true"}[1h])
          )

      - record: job:pi_turn_budget_duration_seconds_sum:increase1h
        expr: |-
          sum by (job, vcs_repository_name, host_name, pi_turn_budget_outcome) (
            increase(pi_turn_budget_duration_seconds_sum{pi_turn_budget_nested!="true"}[1h]) and resets(pi_turn_budget_duration_seconds_sum{pi_turn_budget_nested!="true"}[1h]) > 0
            or last_over_time(pi_turn_budget_duration_seconds_sum{pi_turn_budget_nested!="true"}[1h]) - (
              last_over_time(pi_turn_budget_duration_seconds_sum{pi_turn_budget_nested!="true"}[15d] offset 1h) <= min_over_time(pi_turn_budget_duration_seconds_sum{pi_turn_budget_nested!="true"}[1h])
            )
            or last_over_time(pi_turn_budget_duration_seconds_sum{pi_turn_budget_nested!="true"}[1h])
          )

      - record: job:pi_turn_budget_utilization_bucket:increase1h
        expr: |-
          sum by (job, vcs_repository_name, host_name, pi_turn_budget_outcome, le) (
            increase(pi_turn_budget_utilization_bucket{pi_turn_budget_nested!="true"}[1h]) and resets(pi_turn_budget_utilization_bucket{pi_turn_budget_nested!="true"}[1h]) > 0
            or last_over_time(pi_turn_budget_utilization_bucket{pi_turn_budget_nested!="true"}[1h]) - (
              last_over_time(pi_turn_budget_utilization_bucket{pi_turn_budget_nested!="true"}[15d] offset 1h) <= min_over_time(pi_turn_budget_utilization_bucket{pi_turn_budget_nested!="true"}[1h])
            )
            or last_over_time(pi_turn_budget_utilization_bucket{pi_turn_budget_nested!="true"}[1h])
          )

      - record: job:pi_turn_budget_utilization_sum:increase1h
        expr: |-
          sum by (job, vcs_repository_name, host_name, pi_turn_budget_outcome) (
            increase(pi_turn_budget_utilization_sum{pi_turn_budget_nested!="true"}[1h]) and resets(pi_turn_budget_utilization_sum{pi_turn_budget_nested!="true"}[1h]) > 0
            or last_over_time(pi_turn_budget_utilization_sum{pi_turn_budget_nested!="true"}[1h]) - (
              last_over_time(pi_turn_budget_utilization_sum{pi_turn_budget_nested!="true"}[15d] offset 1h) <= min_over_time(pi_turn_budget_utilization_sum{pi_turn_budget_nested!="true"}[1h])
            )
            or last_over_time(pi_turn_budget_utilization_sum{pi_turn_budget_nested!="true"}[1h])
          )
