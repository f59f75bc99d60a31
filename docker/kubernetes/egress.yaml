# The replicas' one way out.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: egress
spec:
  replicas: 2
  selector:
    matchLabels: { app: openenv-egress }
  template:
    metadata:
      labels: { app: openenv-egress }
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 1000, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: egress
          image: node:24.21.0-bookworm-slim
          command: [node, /egress/proxy.mjs]
          ports: [{ name: proxy, containerPort: 3128 }]
          envFrom: [{ configMapRef: { name: openenv-allowed } }]
          readinessProbe: { tcpSocket: { port: proxy } }
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { cpu: '1', memory: 512Mi }
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
          volumeMounts: [{ name: program, mountPath: /egress, readOnly: true }]
      volumes: [{ name: program, configMap: { name: openenv-egress } }]
---
apiVersion: v1
kind: Service
metadata:
  name: egress
spec:
  selector: { app: openenv-egress }
  ports: [{ name: proxy, port: 3128 }]
