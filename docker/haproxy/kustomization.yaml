# Lets ../kubernetes use the same configuration as compose.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: openenv-haproxy
    files: [haproxy.cfg=cluster.cfg]
