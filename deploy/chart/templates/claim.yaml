{{- $store := .Values.store -}}
{{- if and (ne $store.kind "none") (not $store.existingClaim) -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "posenc.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes:
    - {{ ternary "ReadWriteMany" "ReadWriteOnce" (eq $store.kind "shared") }}
  {{- with $store.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote $store.size }}
{{- end }}
