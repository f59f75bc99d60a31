# The training cluster. It needs a Secret named openenv, with the files that ../make-secrets.sh draws for training.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../egress
  - ../haproxy
  - ../postgres
  - replicas.yaml
  - egress.yaml
  - haproxy.yaml
  - postgres.yaml
  - network-policy.yaml
configMapGenerator:
  # The outside hosts that the replicas may reach, as HOST:PORT,HOST:PORT.
  - name: openenv-allowed
    literals: [EGRESS=]
