apiVersion: v1
kind: Service
metadata:
  name: {{ include "caucus.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "caucus.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A member becomes ready only after it has found the others.
  publishNotReadyAddresses: true
  selector: {{- include "caucus.selector" . | nindent 4 }}
  ports:
    - {name: mesh, port: 7420, protocol: UDP}
    - {name: http, port: 8080, protocol: TCP}
