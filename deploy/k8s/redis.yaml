apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: memd-redis
spec:
  serviceName: memd-redis
  selector:
    matchLabels: {app.kubernetes.io/name: memd-redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: memd-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:8.8
          # Not `command`: the image's entrypoint loads the Query Engine.
          args: [
            redis-server,
            --requirepass, $(REDISCLI_AUTH),
            --appendonly, "yes",
            --appendfsync, always,
            --save, "",
            # Half of the limit below, since rewriting the AOF can double memory.
            --maxmemory, 2gb,
            --maxmemory-policy, noeviction,
            # So that neither a deleted event nor the slow log keeps users' text.
            --stream-node-max-entries, "1",
            --slowlog-log-slower-than, "-1",
          ]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: memd-redis, key: password}
          ports:
            - {name: redis, containerPort: 6379}
          livenessProbe:
            tcpSocket: {port: redis}
          readinessProbe:
            exec:
              command: [redis-cli, -e, ping]
            periodSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
        # Forgotten words stay in the append-only file until Redis writes a new one.
        - name: rewrite
          image: redis:8.8
          command:
            - sh
            - -c
            - trap exit TERM; while sleep 600 & wait $!; do redis-cli -h 127.0.0.1 BGREWRITEAOF; done
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: memd-redis, key: password}
          resources:
            requests: {cpu: 1m, memory: 8Mi}
            limits: {memory: 32Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: memd-redis
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: memd-redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
