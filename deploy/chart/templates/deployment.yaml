{{- $name := include "posenc.name" . -}}
{{- $store := .Values.store -}}
{{- $hasClaim := has $store.kind (list "single" "shared") -}}
{{- $readOnly := or (not $hasClaim) (not (empty (include "posenc.storeIsReadOnly" .))) -}}
{{- $secrets := dict "tls" .Values.tls.secretName "client-ca" .Values.tls.clientCaSecretName "tokens" .Values.auth.tokenSecretName "store-ca" ($store.s3).caSecretName -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "posenc.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicaCount }}
  {{- end }}
  strategy:
  {{- if eq $store.kind "single" }}
    type: Recreate
  {{- else }}
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 25%
  minReadySeconds: {{ int .Values.minReadySeconds }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "posenc.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "posenc.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* The server reads the list only when it starts. */}}
        checksum/warm: {{ toJson .Values.warm | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- with include "posenc.serviceAccount" . }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: false
      # Kubernetes would otherwise set variables that begin with POSENC_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.timeoutSeconds 5 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: server
          image: {{ include "posenc.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "posenc.args" . | nindent 12 }}
          {{- with include "posenc.env" . }}
          env:
            {{- . | nindent 12 }}
          {{- end }}
          {{- with ($store.s3).secretName }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - name: grpc
              containerPort: {{ int .Values.server.port }}
            - name: admin
              containerPort: {{ int .Values.server.adminPort }}
            {{- with include "posenc.httpPort" . }}
            - name: http
              containerPort: {{ . }}
            {{- end }}
          # Kubernetes' own gRPC probe cannot speak TLS.
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 3
          # Patient, because restarting a busy replica only loads the others.
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          # Whole volumes, because a subPath never sees a renewed Secret.
          volumeMounts:
            - name: store
              mountPath: /var/lib/posenc
              readOnly: {{ $readOnly }}
            {{- range $volume, $secret := $secrets }}
            {{- if $secret }}
            - name: {{ $volume }}
              mountPath: /etc/posenc/{{ $volume }}
              readOnly: true
            {{- end }}
            {{- end }}
            {{- if .Values.warm }}
            - name: warm
              mountPath: /etc/posenc/warm
              readOnly: true
            {{- end }}
      volumes:
        - name: store
          {{- if not $hasClaim }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim:
            claimName: {{ include "posenc.claim" . | quote }}
            {{- if $readOnly }}
            readOnly: true
            {{- end }}
          {{- end }}
        {{- range $volume, $secret := $secrets }}
        {{- if $secret }}
        - name: {{ $volume }}
          secret:
            secretName: {{ quote $secret }}
            {{- if hasSuffix "-ca" $volume }}
            # The Secret may also hold the authority's key.
            items:
              - {key: ca.crt, path: ca.crt}
            {{- end }}
        {{- end }}
        {{- end }}
        {{- if .Values.warm }}
        - name: warm
          configMap:
            name: {{ $name }}
        {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "posenc.selector" . | nindent 14 }}
        {{- end }}
      {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
