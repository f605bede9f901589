# Counts for the whole fleet, under the names that Pi uses, so that the rules, alerts and dashboard
# serve unchanged. The series then belong to this Collector, not to each Pi process.
#
# It counts spans, because each is news: nothing about a process has to be remembered across a restart.
# Only refusals, which have no span, are taken from Pi's metrics.
#
# How its figures differ from those of the direct path:
# - Unknown outcomes are not counted, there is no token metric, and alerts name no hosts.
# - A request counts when its span arrives, and twice if a lost acknowledgement makes Pi repeat it.
# - An orderly restart loses no request or cost, but can miss refusals: a new Collector cannot tell
#   what the old one had seen of Pi's counter. A kill loses the batch, which is up to five seconds.
# - Tools that run in parallel each count their whole time.
# - The 90th percentile is of requests, estimated from buckets: requests of 310 s give 327 s.
# - Only sampled requests count.
receivers:
  otlp:
    protocols: # inside the container; compose.yaml publishes them on loopback
      grpc:
        endpoint: 0.0.0.0:4317
      http:
        endpoint: 0.0.0.0:4318

processors:
  # Besides batching, this hands the counts on one at a time, in the order that delta_to_cumulative needs.
  batch:
    timeout: 5s

  filter/refusals:
    metric_conditions: # a match is dropped
      - metric.name != "pi.turn_budget.refused"

  # cumulative_to_delta would drop a first report that was made in the millisecond of the refusal.
  transform/after_start:
    metric_statements:
      - set(datapoint.time_unix_nano, datapoint.time_unix_nano + 1)

  cumulative_to_delta:
    max_staleness: 360h

  # The ID is new at each start, so no counter ever resets, and replicas add up.
  transform/own_series:
    metric_statements:
      - >-
        set(resource.attributes["service.instance.id"],
        Concat(["collector", resource.attributes["signal_to_metrics.service.instance.id"]], "-"))

  # As long as the rules look back: a series that they take for new must have started again from zero.
  delta_to_cumulative:
    max_stale: 360h

connectors:
  signal_to_metrics:
    spans:
      - name: pi.turn_budget.requests
        conditions: ['span.attributes["pi.turn_budget.nested"] != true']
        # Add host.name to both lists if your hosts are few and long-lived. Each has series of its own.
        include_resource_attributes: &repository
          - key: service.name
          - key: service.namespace
          - key: vcs.repository.name
        attributes: # a span that lacks one with no default is passed over
          - key: pi.turn_budget.outcome
          - { key: pi.turn_budget.stop_reason, default_value: unknown }
        sum: { monotonic: true, value: "1" }

      - name: pi.turn_budget.duration
        unit: s
        conditions: ['span.attributes["pi.turn_budget.nested"] != true']
        include_resource_attributes: *repository
        attributes: [key: pi.turn_budget.outcome]
        histogram:
          value: Double(span.attributes["pi.turn_budget.elapsed_ms"]) / 1000.0
          buckets:
            [
              1,
              2,
              3,
              5,
              7,
              10,
              15,
              20,
              25,
              30,
              40,
              50,
              60,
              75,
              90,
              105,
              120,
              150,
              180,
              210,
              240,
              270,
              300,
              330,
              360,
              420,
              480,
              540,
              600,
              750,
              900,
              1200,
              1500,
              1800,
              2400,
              3000,
              3600,
            ]

      - name: pi.turn_budget.utilization
        conditions:
          - >-
            span.attributes["pi.turn_budget.nested"] != true and
            span.attributes["pi.turn_budget.elapsed_ms"] < span.attributes["pi.turn_budget.budget_ms"]
        include_resource_attributes: *repository
        attributes: [key: pi.turn_budget.outcome]
        histogram:
          value: Double(span.attributes["pi.turn_budget.elapsed_ms"]) / Double(span.attributes["pi.turn_budget.budget_ms"])
          buckets: &shares [0.25, 0.5, 0.75, 0.9, 1]
      - name: pi.turn_budget.utilization
        conditions:
          - >-
            span.attributes["pi.turn_budget.nested"] != true and
            span.attributes["pi.turn_budget.elapsed_ms"] >= span.attributes["pi.turn_budget.budget_ms"]
        include_resource_attributes: *repository
        attributes: [key: pi.turn_budget.outcome]
        histogram: { value: "1.0", buckets: *shares }

      - name: pi.turn_budget.cost
        conditions: ['span.attributes["pi.turn_budget.cost_usd"] > 0']
        include_resource_attributes: &person
          - key: service.name
          - key: service.namespace
          - key: vcs.repository.name
          - key: user.name
        attributes:
          - { key: gen_ai.provider.name, optional: true }
          - { key: gen_ai.request.model, optional: true }
          - { key: gen_ai.tool.name, optional: true }
        sum: { monotonic: true, value: 'Double(span.attributes["pi.turn_budget.cost_usd"])' }

      - name: pi.turn_budget.time
        unit: s
        conditions: ['span.attributes["gen_ai.operation.name"] == "chat"']
        include_resource_attributes: *person
        attributes:
          - { key: pi.turn_budget.kind, default_value: model }
          - { key: pi.turn_budget.nested, optional: true }
          - key: gen_ai.request.model
        sum: &length { monotonic: true, value: Seconds(span.end_time - span.start_time) }
      - name: pi.turn_budget.time
        unit: s
        include_resource_attributes: *person
        attributes:
          - { key: pi.turn_budget.kind, default_value: tool }
          - { key: pi.turn_budget.nested, optional: true }
          - key: gen_ai.tool.name
        sum: *length
      - name: pi.turn_budget.time
        unit: s
        conditions: ['span.attributes["pi.turn_budget.wait_ms"] > 0']
        include_resource_attributes: *person
        attributes:
          - { key: pi.turn_budget.kind, default_value: wait }
          - key: pi.turn_budget.nested
        sum: { monotonic: true, value: 'Double(span.attributes["pi.turn_budget.wait_ms"]) / 1000.0' }
      - name: pi.turn_budget.time
        unit: s
        conditions: ['span.attributes["pi.turn_budget.other_ms"] > 0']
        include_resource_attributes: *person
        attributes:
          - { key: pi.turn_budget.kind, default_value: other }
          - key: pi.turn_budget.nested
        sum: { monotonic: true, value: 'Double(span.attributes["pi.turn_budget.other_ms"]) / 1000.0' }

    datapoints:
      - name: pi.turn_budget.refused
        include_resource_attributes: *repository
        attributes: [key: pi.turn_budget.nested]
        # JavaScript has one kind of number, and OTLP has two.
        sum: { monotonic: true, value: Double(datapoint.value_int) + datapoint.value_double }

exporters:
  otlp_http:
    endpoint: http://lgtm:4318

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_http, signal_to_metrics]
    metrics/refusals:
      receivers: [otlp]
      processors: [filter/refusals, transform/after_start, cumulative_to_delta, batch]
      exporters: [signal_to_metrics]
    metrics:
      receivers: [signal_to_metrics]
      processors: [transform/own_series, delta_to_cumulative]
      exporters: [otlp_http]
