apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector:
    matchLabels: { app: openenv-postgres }
  template:
    metadata:
      labels: { app: openenv-postgres }
    spec:
      automountServiceAccountToken: false
      securityContext:
        { runAsNonRoot: true, runAsUser: 999, fsGroup: 999, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: postgres
          image: postgres:17
          ports: [{ name: postgres, containerPort: 5432 }]
          env:
            - { name: POSTGRES_USER, value: openenv }
            - {
                name: POSTGRES_PASSWORD,
                valueFrom: { secretKeyRef: { name: openenv, key: postgres_password } },
              }
            - { name: PGDATA, value: /var/lib/postgresql/data/cluster }
          readinessProbe:
            { exec: { command: [pg_isready, --host=127.0.0.1, --username=openenv] }, timeoutSeconds: 5 }
          resources:
            requests: { cpu: '1', memory: 1Gi }
            limits: { cpu: '4', memory: 4Gi }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          volumeMounts: [{ name: data, mountPath: /var/lib/postgresql/data }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 20Gi } } }
---
apiVersion: v1
kind: Service
metadata:
  name: postgres
spec:
  clusterIP: None
  selector: { app: openenv-postgres }
  ports: [{ name: postgres, port: 5432 }]
