# Trainers and agents carry the label openenv-client, and Prometheus openenv-metrics. All are in this namespace.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: haproxy
spec:
  podSelector: { matchLabels: { app: openenv-haproxy } }
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 8000 }]
      from:
        - podSelector: { matchLabels: { openenv-client: 'true' } }
  egress:
    - ports: [{ port: 8000 }]
      to:
        - podSelector: { matchLabels: { app: openenv } }
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
      to:
        - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kube-system } }
          podSelector: { matchLabels: { k8s-app: kube-dns } }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: openenv
spec:
  podSelector: { matchLabels: { app: openenv } }
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 8000 }]
      from:
        - podSelector: { matchLabels: { app: openenv-haproxy } }
        - podSelector: { matchLabels: { openenv-metrics: 'true' } }
  egress:
    - ports: [{ port: 5432 }]
      to:
        - podSelector: { matchLabels: { app: openenv-postgres } }
    - ports: [{ port: 3128 }]
      to:
        - podSelector: { matchLabels: { app: openenv-egress } }
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
      to:
        - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kube-system } }
          podSelector: { matchLabels: { k8s-app: kube-dns } }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: postgres
spec:
  podSelector: { matchLabels: { app: openenv-postgres } }
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 5432 }]
      from:
        - podSelector: { matchLabels: { app: openenv } }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: egress
spec:
  podSelector: { matchLabels: { app: openenv-egress } }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 3128 }]
      from:
        - podSelector: { matchLabels: { app: openenv } }
