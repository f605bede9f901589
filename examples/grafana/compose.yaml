name: pi-turn-budget-grafana

services:
  # Grafana, Prometheus, Tempo and a Collector in one image. Grafana has no login here.
  lgtm:
    image: grafana/otel-lgtm:0.31.0
    ports:
      - 127.0.0.1:3000:3000 # Grafana
      - 127.0.0.1:4317:4317 # OTLP over gRPC
      - 127.0.0.1:4318:4318 # OTLP over HTTP
      - 127.0.0.1:9090:9090 # Prometheus
    environment:
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /otel-lgtm/pi-turn-budget/dashboard.json
    volumes:
      - ./prometheus.yaml:/otel-lgtm/prometheus.yaml:ro
      - ./rules.yaml:/otel-lgtm/rules.yaml:ro
      - ./alerts.yaml:/otel-lgtm/alerts.yaml:ro
      - ./provisioning.yaml:/otel-lgtm/grafana/conf/provisioning/dashboards/pi-turn-budget.yaml:ro
      - ./dashboard.json:/otel-lgtm/pi-turn-budget/dashboard.json:ro
      - data:/data

  alertmanager:
    image: prom/alertmanager:v0.33.1
    ports:
      - 127.0.0.1:9093:9093
    volumes:
      - ./alertmanager.yaml:/etc/alertmanager/alertmanager.yml:ro

volumes:
  data:
