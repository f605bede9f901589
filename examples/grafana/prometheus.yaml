global:
  evaluation_interval: 30s
  # Where the alerts' links lead, if not to http://localhost:3000:
  # external_labels:
  #   grafana_url: https://grafana.example.com

rule_files:
  - rules.yaml
  - alerts.yaml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

otlp:
  # What PI_TURN_BUDGET_ATTRIBUTION adds, as labels.
  promote_resource_attributes: [vcs.repository.name, host.name, user.name]

storage:
  tsdb:
    # After an outage, Pi's outbox delivers samples up to this old, with their original times.
    out_of_order_time_window: 7d
