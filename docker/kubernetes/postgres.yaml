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
          image: postgres:17.11-trixie
          ports: [{ name: postgres, containerPort: 5432 }]
          env:
            - { name: POSTGRES_USER, value: openenv }
            - { name: POSTGRES_PASSWORD_FILE, value: /run/secrets/openenv/admin_password }
            - { name: SECRETS, value: /run/secrets/openenv }
            - { name: PGDATA, value: /var/lib/postgresql/data/cluster }
          readinessProbe:
            { exec: { command: [pg_isready, --host=127.0.0.1, --username=openenv] }, timeoutSeconds: 5 }
          resources:
            requests: { cpu: '1', memory: 1Gi }
            limits: { cpu: '4', memory: 4Gi }
          securityContext:
            { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: data, mountPath: /var/lib/postgresql/data }
            - { name: socket, mountPath: /var/run/postgresql }
            - { name: tmp, mountPath: /tmp }
            - { name: roles, mountPath: /docker-entrypoint-initdb.d, readOnly: true }
            - { name: secrets, mountPath: /run/secrets/openenv, readOnly: true }
      volumes:
        - { name: socket, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        - { name: roles, configMap: { name: openenv-postgres } }
        - name: secrets
          secret:
            secretName: openenv
            items:
              [{ key: admin_password, path: admin_password }, { key: server_password, path: server_password }]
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
