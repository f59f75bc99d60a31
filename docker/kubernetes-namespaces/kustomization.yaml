# The training cluster, for an environment with `app` or a sandbox, whose episodes have namespaces of their own.
# Copy ../sandbox-seccomp.json to /var/lib/kubelet/seccomp/openenv.json on each node. The pods stay unprivileged.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes]
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: { name: openenv }
      spec:
        template:
          spec:
            # Kubernetes unmasks /proc only for a pod with a user namespace of its own.
            hostUsers: false
            containers:
              - name: openenv
                image: openenv-nest-sandbox:0.1.0
                resources: { limits: { memory: 8Gi } }
                securityContext:
                  # The runtime's own profiles forbid user namespaces, and mounts inside them.
                  seccompProfile: { type: Localhost, localhostProfile: openenv.json }
                  appArmorProfile: { type: Unconfined }
                  # The kernel gives an episode its own /proc only if no part of the container's is masked.
                  procMount: Unmasked
