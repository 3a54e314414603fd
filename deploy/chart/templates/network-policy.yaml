{{- $policy := .Values.networkPolicy -}}
{{- if $policy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "posenc.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "posenc.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- /* A rule with no peers would admit everyone, so it is left out. */}}
  {{- if or $policy.clients $policy.monitoring }}
  ingress:
    {{- with $policy.clients }}
    - ports:
        - port: {{ int $.Values.server.port }}
        {{- with include "posenc.httpPort" $ }}
        - port: {{ . }}
        {{- end }}
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- with $policy.monitoring }}
    - ports:
        - port: {{ int $.Values.server.adminPort }}
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
  {{- end }}
  {{- with include "posenc.egress" . }}
  egress:
    {{- . | nindent 4 }}
  {{- end }}
{{- end }}
