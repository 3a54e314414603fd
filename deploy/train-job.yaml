# Trains a learned table on two pods, and publishes it to the release `posenc` of the
# same namespace. docs/guide/deploy.md has the steps.

# Gives each pod a name, by which the others find the first.
apiVersion: v1
kind: Service
metadata:
  name: train
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: train
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  # These two and --nnodes are the number of pods.
  completions: 2
  parallelism: 2
  # One rank cannot start again alone.
  backoffLimit: 0
  template:
    spec:
      subdomain: train
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: train
          image: REGISTRY/posenc-train:0.1.0
          command:
            - torchrun
            - --nnodes=2
            - --node-rank=$(JOB_COMPLETION_INDEX)
            - --master-addr=train-0.train
            - --master-port=29500
            - /app/train.py
          env:
            - name: POSENC_SERVER
              value: posenc-headless:50051
            - name: POSENC_TOKEN
              valueFrom:
                secretKeyRef: {name: posenc-writer, key: token}
            # Remove this if the release has no TLS.
            - name: POSENC_TLS_CA
              value: /etc/posenc/ca.crt
            # The client's disk cache goes under HOME, and PyTorch wants a user's name.
            - name: HOME
              value: /tmp
            - name: USER
              value: train
            - name: OMP_NUM_THREADS
              value: "1"
          resources:
            requests: {cpu: 1, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: authority, mountPath: /etc/posenc, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {}
        - name: authority
          configMap: {name: posenc-ca, optional: true}
