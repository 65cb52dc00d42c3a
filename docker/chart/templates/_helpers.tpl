{{/* At most 52 characters, which leaves room for the suffix of a StatefulSet's revision. */}}
{{- define "firsthand.name" -}}
{{- ternary .Release.Name (printf "%s-firsthand" .Release.Name) (contains "firsthand" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{/* For what lies outside the release's namespace, where two releases may have one name. */}}
{{- define "firsthand.clusterName" -}}
{{ include "firsthand.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "firsthand.selector" -}}
app.kubernetes.io/name: firsthand
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "firsthand.labels" -}}
{{ include "firsthand.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "firsthand.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "firsthand.name" .) }}
{{- end }}

{{- define "firsthand.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "firsthand.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* firsthand.toml: what the other values imply, under what `config` says. */}}
{{- define "firsthand.config" -}}
{{- $fixes := or (not (empty .Values.fixes.namespaces)) .Values.fixes.nodes -}}
{{- $implied := dict "kubernetes" (dict "fixes" $fixes) "serve" (dict "fix" $fixes "people" (deepCopy .Values.people)) -}}
{{- $config := mergeOverwrite $implied (deepCopy .Values.config) -}}
{{- if not $config.serve.people -}}
{{- fail "Nobody could log in. Run `firsthand token NAME`, and set people.NAME to the digest that it prints." -}}
{{- end -}}
{{- toToml $config -}}
{{- end }}
