{{/* The name of every object. A StatefulSet's own labels leave room for 52 characters. */}}
{{- define "caucus.name" -}}
{{- $name := contains "caucus" .Release.Name | ternary .Release.Name (printf "%s-caucus" .Release.Name) -}}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,51}$" $name) -}}
{{- fail (printf "%q cannot name a StatefulSet and its Service; choose a release name of up to 45 letters, digits and '-' that begins with a letter" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "caucus.selector" -}}
app.kubernetes.io/name: caucus
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "caucus.labels" -}}
{{ include "caucus.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The name that resolves to every member. Each member's own name is one level below it. */}}
{{- define "caucus.domain" -}}
{{ include "caucus.name" . }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end -}}

{{- define "caucus.peers" -}}
{{- $peers := list -}}
{{- range until (int .Values.members) -}}
{{- $pod := printf "%s-%d" (include "caucus.name" $) . -}}
{{- $peers = append $peers (printf "%s=%s.%s:7420" $pod $pod (include "caucus.domain" $)) -}}
{{- end -}}
{{- join "," $peers -}}
{{- end -}}
