{{- with .Values.flowSchema.serviceAccounts }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ include "caucus.name" $ }}-{{ $.Release.Namespace }}
  labels: {{- include "caucus.labels" $ | nindent 4 }}
spec:
  # Just after Kubernetes' own elections, and well before the schema that catches all service accounts.
  matchingPrecedence: 300
  priorityLevelConfiguration:
    name: leader-election
  distinguisherMethod:
    type: ByUser
  rules:
    {{- range . }}
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: {{ .namespace | quote }}, name: {{ .name | quote }}}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: ["*"]
    {{- end }}
{{- end }}
