{{- /* Refuses values that are each valid, but wrong together. It renders nothing. */ -}}
{{- $store := .Values.store -}}
{{- $autoscaling := .Values.autoscaling -}}

{{- if not .Values.image.repository -}}
  {{- fail "image.repository is empty; set it to where you pushed the image" -}}
{{- end -}}

{{- if eq $store.kind "single" -}}
  {{- if $autoscaling.enabled -}}
    {{- fail "autoscaling is on, but store.kind is single, which replicas cannot share; set store.kind to shared, or turn autoscaling off" -}}
  {{- else if gt (int .Values.replicaCount) 1 -}}
    {{- fail (printf "replicaCount is %d, but store.kind is single, which replicas cannot share; set store.kind to shared, or replicaCount to 1" (int .Values.replicaCount)) -}}
  {{- end -}}
{{- end -}}

{{- /* Only an install or upgrade can look; `helm template` finds no claim. */ -}}
{{- if eq $store.kind "shared" -}}
  {{- $name := include "posenc.claim" . -}}
  {{- with lookup "v1" "PersistentVolumeClaim" .Release.Namespace $name -}}
    {{- if not (or (has "ReadWriteMany" .spec.accessModes) (has "ReadOnlyMany" .spec.accessModes)) -}}
      {{- fail (printf "store.kind is shared, but the claim %s is %s; copy the store to a ReadWriteMany claim, and name it in store.existingClaim" $name (join ", " .spec.accessModes)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- if and (eq $store.kind "none") (or $store.existingClaim $store.storageClass .Values.auth.allowAnonymousWrites) -}}
  {{- fail "store.kind is none, so store.existingClaim, store.storageClass and auth.allowAnonymousWrites would do nothing; set store.kind to s3, single or shared" -}}
{{- end -}}

{{- $s3 := $store.s3 | default dict -}}
{{- $account := .Values.serviceAccount | default dict -}}
{{- if eq $store.kind "s3" -}}
  {{- if not $s3.url -}}
    {{- fail "store.kind is s3, but store.s3.url is empty; set it to s3://BUCKET/PREFIX" -}}
  {{- else if not (or $s3.secretName $account.name $account.annotations) -}}
    {{- fail "the pods have no credentials for the bucket; set store.s3.secretName, serviceAccount.name or serviceAccount.annotations" -}}
  {{- else if or $store.existingClaim $store.storageClass $store.readOnly -}}
    {{- fail "store.kind is s3, but store.existingClaim, store.storageClass and store.readOnly are for a volume; empty them, and for a read-only bucket use read-only credentials" -}}
  {{- end -}}
{{- else if or $s3.url $s3.endpoint $s3.secretName $s3.caSecretName -}}
  {{- fail (printf "store.s3 is set, but store.kind is %s; set store.kind to s3" $store.kind) -}}
{{- end -}}

{{- if and $account.name $account.annotations -}}
  {{- fail "serviceAccount.name and serviceAccount.annotations are both set; keep one" -}}
{{- end -}}

{{- if and $store.readOnly .Values.auth.allowAnonymousWrites -}}
  {{- fail "store.readOnly and auth.allowAnonymousWrites are both set; keep one" -}}
{{- end -}}

{{- range .Values.server.extraArgs -}}
  {{- if regexMatch "^--(listen|http-listen|admin-listen|store|drain-delay|drain-timeout)(=|$)" . -}}
    {{- fail (printf "server.extraArgs has %s, which the pod's other fields must agree with; use the chart's value for it" .) -}}
  {{- end -}}
{{- end -}}

{{- if and .Values.tls.clientCaSecretName (not .Values.tls.secretName) -}}
  {{- fail "tls.clientCaSecretName is set, but mutual TLS also needs the server's certificate; set tls.secretName" -}}
{{- end -}}

{{- if and .Values.auth.tokenSecretName .Values.auth.allowAnonymousWrites -}}
  {{- fail "auth.tokenSecretName and auth.allowAnonymousWrites are both set; keep one" -}}
{{- end -}}

{{- if eq (int .Values.server.port) (int .Values.server.adminPort) -}}
  {{- fail "server.port and server.adminPort are the same; change one" -}}
{{- end -}}

{{- with include "posenc.httpPort" . -}}
  {{- if has (int .) (list (int $.Values.server.port) (int $.Values.server.adminPort)) -}}
    {{- fail "http.port is the same as server.port or server.adminPort; change one" -}}
  {{- end -}}
{{- end -}}

{{- $resources := .Values.resources | default dict -}}
{{- if not (or (dig "limits" "memory" "" $resources) .Values.server.memory) -}}
  {{- fail "the server would size itself from the whole node; set resources.limits.memory or server.memory" -}}
{{- end -}}

{{- if $autoscaling.enabled -}}
  {{- if gt (int $autoscaling.minReplicas) (int $autoscaling.maxReplicas) -}}
    {{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas; change one" -}}
  {{- end -}}
  {{- if not (or (dig "requests" "cpu" "" $resources) (dig "limits" "cpu" "" $resources)) -}}
    {{- fail "autoscaling measures against the CPU request; set resources.requests.cpu" -}}
  {{- end -}}
{{- end -}}
