{{- if .Values.warm -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "posenc.metadata" . | nindent 2 }}
data:
  warm.json: {{ toJson .Values.warm | quote }}
{{- end }}
