# Puts a Collector in front of the stack. From examples/grafana, which the mount is relative to:
#   docker compose -f compose.yaml -f fleet/compose.yaml up -d
services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    volumes:
      - ./fleet/collector.yaml:/etc/otelcol-contrib/config.yaml:ro

  lgtm:
    ports: !override
      - 127.0.0.1:3000:3000
      - 127.0.0.1:9090:9090
