# Every worker reports the whole backlog, so the adapter must take the `max` and not the `sum`.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: memd
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: memd}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: External
      external:
        metric: {name: memd_backlog}
        target: {type: AverageValue, averageValue: "2000"}
