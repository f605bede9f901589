# These read the series in rules.yaml. An alert is about a whole service, so that trouble spread over many
# short-lived hosts adds up; its summary names the worst repositories and hosts. keep_firing_for spans the
# window, so that a rate which hovers at its threshold pages once.

groups:
  - name: pi-turn-budget-alerts
    rules:
      - alert: PiExpiryRateHigh
        expr: max by (job) (job:pi_turn_budget_trouble:ratio{cause="time"}) > 0.1
        keep_firing_for: 1h
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | humanizePercentage }} of recent {{ $labels.job }} requests expired or were wrapped up.{{ with printf `topk(3, sum by (vcs_repository_name) (job:pi_turn_budget_trouble:increase1h{job=%[1]q, cause="time"}) > 0 unless on (vcs_repository_name) vector(0))` $labels.job | query }} Repositories: {{ range $i, $each := . }}{{ if $i }}, {{ end }}{{ $each.Labels.vcs_repository_name }}{{ end }}.{{ end }}{{ with printf `topk(3, sum by (host_name) (job:pi_turn_budget_trouble:increase1h{job=%[1]q, cause="time"}) > 0 unless on (host_name) vector(0))` $labels.job | query }} Hosts: {{ range $i, $each := . }}{{ if $i }}, {{ end }}{{ $each.Labels.host_name }}{{ end }}.{{ end }}'
          description: Requests are being cut short at their limit. Check what one changed before you run it again.
          runbook_url: '{{ or $externalLabels.grafana_url "http://localhost:3000" }}/d/pi-turn-budget?viewPanel=201'
          traces_url: '{{ or $externalLabels.grafana_url "http://localhost:3000" }}/d/pi-turn-budget?viewPanel=101&from=now-6h&to=now&var-job={{ $labels.job | urlquery }}'

      - alert: PiRequestsFailing
        expr: max by (job) (job:pi_turn_budget_trouble:ratio{cause="error"}) > 0.25
        keep_firing_for: 1h
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | humanizePercentage }} of recent {{ $labels.job }} requests failed.{{ with printf `topk(3, sum by (vcs_repository_name) (job:pi_turn_budget_trouble:increase1h{job=%[1]q, cause="error"}) > 0 unless on (vcs_repository_name) vector(0))` $labels.job | query }} Repositories: {{ range $i, $each := . }}{{ if $i }}, {{ end }}{{ $each.Labels.vcs_repository_name }}{{ end }}.{{ end }}{{ with printf `topk(3, sum by (host_name) (job:pi_turn_budget_trouble:increase1h{job=%[1]q, cause="error"}) > 0 unless on (host_name) vector(0))` $labels.job | query }} Hosts: {{ range $i, $each := . }}{{ if $i }}, {{ end }}{{ $each.Labels.host_name }}{{ end }}.{{ end }}'
          description: Requests are ending in an error, usually the provider's.
          runbook_url: '{{ or $externalLabels.grafana_url "http://localhost:3000" }}/d/pi-turn-budget?viewPanel=202'
          traces_url: '{{ or $externalLabels.grafana_url "http://localhost:3000" }}/d/pi-turn-budget?viewPanel=104&from=now-6h&to=now&var-job={{ $labels.job | urlquery }}'

      - alert: PiSpendLimitsReached
        expr: max by (job) (job:pi_turn_budget_trouble:ratio{cause="spend_limit"}) > 0.25
        keep_firing_for: 1h
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | humanizePercentage }} of recent {{ $labels.job }} requests were stopped by a spend limit.{{ with printf `topk(3, sum by (vcs_repository_name) (job:pi_turn_budget_trouble:increase1h{job=%[1]q, cause="spend_limit"}) > 0 unless on (vcs_repository_name) vector(0))` $labels.job | query }} Repositories: {{ range $i, $each := . }}{{ if $i }}, {{ end }}{{ $each.Labels.vcs_repository_name }}{{ end }}.{{ end }}{{ with printf `topk(3, sum by (host_name) (job:pi_turn_budget_trouble:increase1h{job=%[1]q, cause="spend_limit"}) > 0 unless on (host_name) vector(0))` $labels.job | query }} Hosts: {{ range $i, $each := . }}{{ if $i }}, {{ end }}{{ $each.Labels.host_name }}{{ end }}.{{ end }}'
          description: Requests are being stopped by a limit on dollars, tokens or calls.
          runbook_url: '{{ or $externalLabels.grafana_url "http://localhost:3000" }}/d/pi-turn-budget?viewPanel=203'
          traces_url: '{{ or $externalLabels.grafana_url "http://localhost:3000" }}/d/pi-turn-budget?viewPanel=103&from=now-6h&to=now&var-job={{ $labels.job | urlquery }}'

      - alert: PiRequestsRefused
        expr: max by (job) (job:pi_turn_budget_trouble:ratio{cause="refused"}) > 0.1
        keep_firing_for: 1h
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | humanizePercentage }} of recent {{ $labels.job }} requests were refused.{{ with printf `topk(3, sum by (vcs_repository_name) (job:pi_turn_budget_trouble:increase1h{job=%[1]q, cause="refused"}) > 0 unless on (vcs_repository_name) vector(0))` $labels.job | query }} Repositories: {{ range $i, $each := . }}{{ if $i }}, {{ end }}{{ $each.Labels.vcs_repository_name }}{{ end }}.{{ end }}{{ with printf `topk(3, sum by (host_name) (job:pi_turn_budget_trouble:increase1h{job=%[1]q, cause="refused"}) > 0 unless on (host_name) vector(0))` $labels.job | query }} Hosts: {{ range $i, $each := . }}{{ if $i }}, {{ end }}{{ $each.Labels.host_name }}{{ end }}.{{ end }}'
          description: Requests are not running at all, because an allowance is used up or a setting is invalid.
          runbook_url: '{{ or $externalLabels.grafana_url "http://localhost:3000" }}/d/pi-turn-budget?viewPanel=204'
          traces_url: '{{ or $externalLabels.grafana_url "http://localhost:3000" }}/d/pi-turn-budget?viewPanel=105&from=now-6h&to=now&var-job={{ $labels.job | urlquery }}'

      - alert: PiSpendHigh
        expr: sum by (job) (job:pi_turn_budget_cost:increase1h) > 50
        keep_firing_for: 1h
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.job }} spent {{ printf "$%.2f" $value }} in the last hour.{{ with printf `topk(3, sum by (vcs_repository_name) (job:pi_turn_budget_cost:increase1h{job=%[1]q}) > 0 unless on (vcs_repository_name) vector(0))` $labels.job | query }} Repositories: {{ range $i, $each := . }}{{ if $i }}, {{ end }}{{ $each.Labels.vcs_repository_name }}{{ end }}.{{ end }}{{ with printf `topk(3, sum by (host_name) (job:pi_turn_budget_cost:increase1h{job=%[1]q}) > 0 unless on (host_name) vector(0))` $labels.job | query }} Hosts: {{ range $i, $each := . }}{{ if $i }}, {{ end }}{{ $each.Labels.host_name }}{{ end }}.{{ end }}'
          description: The last hour cost more than the threshold.
          runbook_url: '{{ or $externalLabels.grafana_url "http://localhost:3000" }}/d/pi-turn-budget?viewPanel=205'
          traces_url: '{{ or $externalLabels.grafana_url "http://localhost:3000" }}/d/pi-turn-budget?viewPanel=105&from=now-6h&to=now&var-job={{ $labels.job | urlquery }}'

      - alert: PiBudgetNearlyUsed
        expr: |-
          (
            sum by (job) (job:pi_turn_budget_utilization_bucket:increase1h{pi_turn_budget_outcome="released", le="+Inf"})
            - sum by (job) (job:pi_turn_budget_utilization_bucket:increase1h{pi_turn_budget_outcome="released", le="0.9"})
          )
          / (sum by (job) (job:pi_turn_budget_utilization_bucket:increase1h{pi_turn_budget_outcome="released", le="+Inf"}) >= 10)
          > 0.2
        keep_firing_for: 1h
        labels:
          severity: info
        annotations:
          summary: '{{ $value | humanizePercentage }} of the last hour''s released {{ $labels.job }} requests used over 90% of their budget.{{ with printf `topk(3, sum by (vcs_repository_name) (job:pi_turn_budget_utilization_bucket:increase1h{job=%[1]q, pi_turn_budget_outcome="released", le="+Inf"} - ignoring (le) job:pi_turn_budget_utilization_bucket:increase1h{job=%[1]q, pi_turn_budget_outcome="released", le="0.9"}) > 0 unless on (vcs_repository_name) vector(0))` $labels.job | query }} Repositories: {{ range $i, $each := . }}{{ if $i }}, {{ end }}{{ $each.Labels.vcs_repository_name }}{{ end }}.{{ end }}{{ with printf `topk(3, sum by (host_name) (job:pi_turn_budget_utilization_bucket:increase1h{job=%[1]q, pi_turn_budget_outcome="released", le="+Inf"} - ignoring (le) job:pi_turn_budget_utilization_bucket:increase1h{job=%[1]q, pi_turn_budget_outcome="released", le="0.9"}) > 0 unless on (host_name) vector(0))` $labels.job | query }} Hosts: {{ range $i, $each := . }}{{ if $i }}, {{ end }}{{ $each.Labels.host_name }}{{ end }}.{{ end }}'
          description: Requests are finishing just in time, and a small slowdown will turn them into expiries.
          runbook_url: '{{ or $externalLabels.grafana_url "http://localhost:3000" }}/d/pi-turn-budget?viewPanel=206'
          traces_url: '{{ or $externalLabels.grafana_url "http://localhost:3000" }}/d/pi-turn-budget?viewPanel=102&from=now-6h&to=now&var-job={{ $labels.job | urlquery }}'

      - alert: PiRequestsVanished
        expr: sum by (job) (job:pi_turn_budget_unknown:count1h) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} of the last hour's {{ $labels.job }} requests started and reported no outcome.{{ with printf `topk(3, sum by (vcs_repository_name) (job:pi_turn_budget_unknown:count1h{job=%[1]q}) > 0 unless on (vcs_repository_name) vector(0))` $labels.job | query }} Repositories: {{ range $i, $each := . }}{{ if $i }}, {{ end }}{{ $each.Labels.vcs_repository_name }}{{ end }}.{{ end }}{{ with printf `topk(3, sum by (host_name) (job:pi_turn_budget_unknown:count1h{job=%[1]q}) > 0 unless on (host_name) vector(0))` $labels.job | query }} Hosts: {{ range $i, $each := . }}{{ if $i }}, {{ end }}{{ $each.Labels.host_name }}{{ end }}.{{ end }}"
          description: Pi was killed, or lost its way to the collector. Check what these requests changed before you run them again.
          runbook_url: '{{ or $externalLabels.grafana_url "http://localhost:3000" }}/d/pi-turn-budget?viewPanel=207'
          traces_url: '{{ or $externalLabels.grafana_url "http://localhost:3000" }}/d/pi-turn-budget?viewPanel=106&from=now-6h&to=now&var-job={{ $labels.job | urlquery }}'
