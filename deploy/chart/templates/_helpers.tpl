{{/* Short enough for "-headless" to follow it in a DNS label. */}}
{{- define "posenc.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-posenc") (contains "posenc" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 54 | trimSuffix "-" -}}
{{- end -}}

{{- define "posenc.selector" -}}
app.kubernetes.io/name: posenc
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "posenc.labels" -}}
{{ include "posenc.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "posenc.metadata" -}}
name: {{ include "posenc.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "posenc.labels" . | nindent 2 }}
{{- end -}}

{{- define "posenc.image" -}}
{{- $image := .Values.image -}}
{{- if $image.digest -}}
{{ $image.repository }}@{{ $image.digest }}
{{- else -}}
{{ $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{- define "posenc.claim" -}}
{{- .Values.store.existingClaim | default (include "posenc.name" .) -}}
{{- end -}}

{{/* "true" or nothing. Only an install or upgrade can look at the claim. */}}
{{- define "posenc.storeIsReadOnly" -}}
{{- if or (eq .Values.store.kind "none") .Values.store.readOnly -}}
  true
{{- else if ne .Values.store.kind "s3" -}}
  {{- with lookup "v1" "PersistentVolumeClaim" .Release.Namespace (include "posenc.claim" .) -}}
    {{- if not (without .spec.accessModes "ReadOnlyMany") -}}
      true
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* The HTTP port, or nothing. `helm upgrade --reuse-values` may bring no `http`. */}}
{{- define "posenc.httpPort" -}}
{{- $http := .Values.http | default dict -}}
{{- if $http.enabled -}}
  {{- int $http.port -}}
{{- end -}}
{{- end -}}

{{/* The server's flags, as a YAML list. */}}
{{- define "posenc.args" -}}
{{- $server := .Values.server -}}
{{- $httpPort := include "posenc.httpPort" . -}}
{{- $flags := dict
  "listen" (printf "%s:%d" $server.host (int $server.port))
  "http-listen" (and $httpPort (printf "%s:%s" $server.host $httpPort))
  "admin-listen" (printf "%s:%d" $server.host (int $server.adminPort))
  "store" ((.Values.store.s3).url | default "/var/lib/posenc")
  "memory" $server.memory
  "cache-size" $server.cacheSize
  "max-streams" (int $server.maxStreams)
  "threads" (int $server.threads)
  "queue-timeout" $server.queueTimeout
  "stall-timeout" $server.stallTimeout
  "max-connection-age" $server.maxConnectionAge
  "log-format" $server.logFormat
  "log-level" $server.logLevel
  "drain-delay" (printf "%ds" (int .Values.drain.delaySeconds))
  "drain-timeout" (printf "%ds" (int .Values.drain.timeoutSeconds))
  "tls-cert" (and .Values.tls.secretName "/etc/posenc/tls/tls.crt")
  "tls-key" (and .Values.tls.secretName "/etc/posenc/tls/tls.key")
  "tls-client-ca" (and .Values.tls.clientCaSecretName "/etc/posenc/client-ca/ca.crt")
  "token-file" (and .Values.auth.tokenSecretName "/etc/posenc/tokens/tokens")
  "warm" (and .Values.warm "/etc/posenc/warm/warm.json") -}}
{{- $args := list -}}
{{- range $flag, $value := $flags -}}
  {{- if $value -}}
    {{- $args = append $args (print "--" $flag "=" (toString $value)) -}}
  {{- end -}}
{{- end -}}
{{- if .Values.auth.allowAnonymousWrites -}}
  {{- $args = append $args "--allow-anonymous-writes" -}}
{{- end -}}
{{- concat $args $server.extraArgs | toYaml -}}
{{- end -}}
