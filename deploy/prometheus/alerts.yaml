# For one deployment. With several on one Prometheus, add `by (job)` to each aggregation.
groups:
  - name: memd
    rules:
      - alert: MemdNoWorker
        expr: absent(memd_redis_up)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No worker is being scraped. Turns wait, and recalls fail."}
      - alert: MemdRedisUnreachable
        expr: memd_redis_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot reach Redis, or has not started."}
      - alert: MemdTurnsWaiting
        expr: max(memd_oldest_waiting_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A turn has waited {{ $value | humanizeDuration }}. See the logs."}
      - alert: MemdDeadLetters
        expr: max(delta(memd_dead_letters[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Events could not be processed. See `memd dead`."}
      - alert: MemdRecallSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(memd_recall_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One recall in twenty takes over 250 ms. Add workers."}
      - alert: MemdLlmFailing
        expr: sum(rate(memd_llm_failures_total[15m])) / sum(rate(memd_llm_calls_total[15m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Most calls to the LLM fail. Notes are still made without it."}
      - alert: MemdMqttDisconnected
        expr: max(memd_mqtt_connected) < max(max_over_time(memd_mqtt_connected[7d]))
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "No worker holds the MQTT session. The broker's queue is filling."}
