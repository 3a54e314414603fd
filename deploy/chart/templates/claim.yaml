{{- $store := .Values.store -}}
{{- if and (has $store.kind (list "single" "shared")) (not $store.existingClaim) -}}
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
