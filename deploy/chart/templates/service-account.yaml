{{- with (.Values.serviceAccount).annotations -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "posenc.metadata" $ | nindent 2 }}
  annotations:
    {{- toYaml . | nindent 4 }}
automountServiceAccountToken: false
{{- end }}
