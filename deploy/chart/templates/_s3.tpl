{{/* Parentheses let a value be missing, as it is after `helm upgrade --reuse-values`. */}}

{{- define "posenc.serviceAccount" -}}
{{- if (.Values.serviceAccount).annotations -}}
  {{- include "posenc.name" . -}}
{{- else -}}
  {{- (.Values.serviceAccount).name | default "" -}}
{{- end -}}
{{- end -}}

{{/* The container's variables, as a YAML list. Of two with one name, the later wins. */}}
{{- define "posenc.env" -}}
{{- $env := list -}}
{{- if eq .Values.store.kind "s3" -}}
  {{- $s3 := .Values.store.s3 -}}
  {{- range $name, $value := dict
    "AWS_REGION" ($s3.region | default "us-east-1")
    "AWS_ENDPOINT_URL" $s3.endpoint
    "AWS_CA_BUNDLE" (and $s3.caSecretName "/etc/posenc/store-ca/ca.crt")
    "AWS_EC2_METADATA_DISABLED" "true" -}}
    {{- if $value -}}
      {{- $env = append $env (dict "name" $name "value" $value) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- with concat $env .Values.server.extraEnv -}}
  {{- toYaml . -}}
{{- end -}}
{{- end -}}

{{/* The NetworkPolicy's egress rules, as a YAML list. */}}
{{- define "posenc.egress" -}}
{{- $rules := list -}}
{{- if eq .Values.store.kind "s3" -}}
  {{- $s3 := .Values.store.s3 -}}
  {{- $endpoint := urlParse ($s3.endpoint | default "https://amazon") -}}
  {{- $port := regexFind ":[0-9]+$" $endpoint.host | trimPrefix ":" | default (ternary 80 443 (eq $endpoint.scheme "http")) -}}
  {{- $bucket := dict "ports" (list (dict "port" (int $port))) -}}
  {{- with $s3.peers -}}
    {{- $_ := set $bucket "to" . -}}
  {{- end -}}
  {{- $dns := dict "ports" (list (dict "port" 53 "protocol" "UDP") (dict "port" 53 "protocol" "TCP")) -}}
  {{- $rules = list $dns $bucket -}}
  {{- /* An identity is exchanged at STS, or at the node's EKS Pod Identity agent. */ -}}
  {{- if not $s3.secretName -}}
    {{- $agent := dict "to" (list (dict "ipBlock" (dict "cidr" "169.254.170.23/32"))) "ports" (list (dict "port" 80)) -}}
    {{- $rules = concat $rules (list (dict "ports" (list (dict "port" 443))) $agent) | uniq -}}
  {{- end -}}
{{- end -}}
{{- with concat $rules (.Values.networkPolicy.egress | default list) -}}
  {{- toYaml . -}}
{{- end -}}
{{- end -}}
