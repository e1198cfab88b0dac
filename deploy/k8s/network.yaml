# Redis takes the workers, and namespaces labelled memd-redis=allowed. It calls nobody.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: memd-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: memd-redis}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: memd}
        - namespaceSelector:
            matchLabels: {memd-redis: allowed}
      ports:
        - port: redis
---
# The workers take namespaces labelled memd-http=allowed, such as that of Prometheus.
# They may call anything, since only you know where the broker and the LLM are.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: memd
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: memd}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {memd-http: allowed}
      ports:
        - port: http
