{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "posenc.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) .Values.serviceMonitor.labels (include "posenc.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  {{- /* Only the headless Service has this port, so a replica is scraped once. */}}
  selector:
    matchLabels:
      {{- include "posenc.selector" . | nindent 6 }}
  endpoints:
    - port: admin
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
