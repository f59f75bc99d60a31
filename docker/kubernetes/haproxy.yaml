apiVersion: apps/v1
kind: Deployment
metadata:
  name: haproxy
spec:
  replicas: 2
  selector:
    matchLabels: { app: openenv-haproxy }
  template:
    metadata:
      labels: { app: openenv-haproxy }
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 99, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: haproxy
          image: haproxy:3.2.25
          ports: [{ name: http, containerPort: 8000 }]
          # HAProxy's resolver uses no search domains, so the names are whole.
          env:
            - { name: NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
            - { name: REPLICA_0, value: 'openenv-0.openenv-replicas.$(NAMESPACE).svc.cluster.local:8000' }
            - { name: REPLICA_1, value: 'openenv-1.openenv-replicas.$(NAMESPACE).svc.cluster.local:8000' }
            - { name: REPLICA_2, value: 'openenv-2.openenv-replicas.$(NAMESPACE).svc.cluster.local:8000' }
          readinessProbe: { tcpSocket: { port: http } }
          livenessProbe: { tcpSocket: { port: http } }
          resources:
            requests: { cpu: 500m, memory: 128Mi }
            limits: { cpu: '2', memory: 1Gi }
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
          volumeMounts: [{ name: config, mountPath: /usr/local/etc/haproxy, readOnly: true }]
      volumes: [{ name: config, configMap: { name: openenv-haproxy } }]
---
apiVersion: v1
kind: Service
metadata:
  name: openenv
spec:
  selector: { app: openenv-haproxy }
  ports: [{ name: http, port: 8000 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: haproxy
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: openenv-haproxy }
