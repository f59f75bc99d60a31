# Lets ../kubernetes use the same file as compose.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: openenv-egress
    files: [proxy.mjs]
