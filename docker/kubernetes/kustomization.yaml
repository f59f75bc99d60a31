# The training cluster. It needs a Secret named openenv, with the files that ../make-secrets.sh draws.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../haproxy
  - replicas.yaml
  - haproxy.yaml
  - postgres.yaml
  - network-policy.yaml
