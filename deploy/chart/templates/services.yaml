{{- /* A service mesh reads the protocol from the start of a port's name. */ -}}
{{- $grpc := ternary "grpc" "tls-grpc" (empty .Values.tls.secretName) -}}
# One address for each ready replica, so that a client can spread its calls.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "posenc.name" . }}-headless
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "posenc.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "posenc.selector" . | nindent 4 }}
  ports:
    - name: {{ $grpc }}
      port: {{ int .Values.server.port }}
      targetPort: grpc
    - name: admin
      port: {{ int .Values.server.adminPort }}
      targetPort: admin
---
# One address in all, which spreads connections instead.
apiVersion: v1
kind: Service
metadata:
  {{- include "posenc.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "posenc.selector" . | nindent 4 }}
  ports:
    - name: {{ $grpc }}
      port: {{ int .Values.server.port }}
      targetPort: grpc
    {{- with include "posenc.httpPort" . }}
    - name: {{ ternary "http" "https" (empty $.Values.tls.secretName) }}
      port: {{ . }}
      targetPort: http
    {{- end }}
