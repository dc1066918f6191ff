apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "caucus.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "caucus.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "caucus.selector" . | nindent 6 }}
