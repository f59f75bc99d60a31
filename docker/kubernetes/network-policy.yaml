# Trainers and agents carry the label openenv-client, and Prometheus openenv-metrics. All are in this namespace.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: haproxy
spec:
  podSelector: { matchLabels: { app: openenv-haproxy } }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8000 }]
      from:
        - podSelector: { matchLabels: { openenv-client: 'true' } }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: openenv
spec:
  podSelector: { matchLabels: { app: openenv } }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8000 }]
      from:
        - podSelector: { matchLabels: { app: openenv-haproxy } }
        - podSelector: { matchLabels: { openenv-metrics: 'true' } }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: postgres
spec:
  podSelector: { matchLabels: { app: openenv-postgres } }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 5432 }]
      from:
        - podSelector: { matchLabels: { app: openenv } }
