# A pod's host name (openenv-0, openenv-1, …) is the prefix of its ids, and its name in HAProxy.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: openenv
spec:
  serviceName: openenv-replicas
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: openenv }
  template:
    metadata:
      labels: { app: openenv }
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      # They would appear as OPENENV_PORT and the like.
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: openenv
          image: openenv-nest:0.1.0
          ports: [{ name: http, containerPort: 8000 }]
          env:
            - { name: OPENENV_MODE, value: simulation }
            - { name: OPENENV_INFRA_TOKEN_FILE, value: /run/secrets/openenv/infra_token }
            - { name: OPENENV_STORE_FILE, value: /run/secrets/openenv/database_url }
            - { name: NODE_USE_ENV_PROXY, value: '1' }
            - { name: http_proxy, value: 'http://egress:3128' }
            - { name: https_proxy, value: 'http://egress:3128' }
            - { name: no_proxy, value: 'localhost,127.0.0.1,[::1]' }
          startupProbe: { httpGet: { path: /health, port: http }, periodSeconds: 2, failureThreshold: 60 }
          readinessProbe: { httpGet: { path: /ready, port: http }, periodSeconds: 5, timeoutSeconds: 5 }
          livenessProbe: { httpGet: { path: /health, port: http }, periodSeconds: 15, timeoutSeconds: 15 }
          resources:
            requests: { cpu: '1', memory: 512Mi }
            limits: { cpu: '2', memory: 2Gi }
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: secrets, mountPath: /run/secrets/openenv, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        # Not the administrator's password, which is in the same Secret.
        - name: secrets
          secret:
            secretName: openenv
            items: [{ key: infra_token, path: infra_token }, { key: database_url, path: database_url }]
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: openenv-replicas
spec:
  clusterIP: None
  # HAProxy checks readiness itself, sooner than DNS would tell it.
  publishNotReadyAddresses: true
  selector: { app: openenv }
  ports: [{ name: http, port: 8000 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: openenv
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: openenv }
