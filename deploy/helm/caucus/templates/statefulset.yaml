apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "caucus.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "caucus.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.members }}
  serviceName: {{ include "caucus.name" . }}
  # No member is ready alone, so all must start together. An update still replaces one at a time.
  podManagementPolicy: Parallel
  # A member that has come back at a new address needs a moment for the clients to find it too.
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "caucus.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "caucus.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      {{- if .Values.oneMemberPerNode }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "caucus.selector" . | nindent 18 }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "caucus.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: caucus
          image: {{ required "image is not set; build one with deploy/image, push it, and pass --set image=REGISTRY/caucus:TAG" .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - serve
            - --name=$(POD_NAME)
            - --listen=:7420
            - --http=0.0.0.0:8080
            - --data-dir=/var/lib/caucus/data
            - --log-format=json
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            # These are variables so that 'kubectl exec POD -- /caucus status' finds them too.
            - {name: CAUCUS_CLUSTER, value: {{ .Values.cluster | quote }}}
            - {name: CAUCUS_PEERS, value: {{ include "caucus.peers" . | quote }}}
            - {name: CAUCUS_SECRET_FILE, value: /etc/caucus/secret}
          ports:
            - {name: mesh, containerPort: 7420, protocol: UDP}
            - {name: http, containerPort: 8080, protocol: TCP}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          # It does not depend on the other members, so an outage of theirs restarts nobody.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/caucus}
            - {name: secret, mountPath: /etc/caucus, readOnly: true}
      volumes:
        - name: secret
          secret:
            secretName: {{ required "secretName is not set; run 'caucus keygen > secret && kubectl create secret generic caucus --from-file=secret', and pass --set secretName=caucus" .Values.secretName | quote }}
            defaultMode: 0440
            items:
              - {key: secret, path: secret}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.storage.size | quote }}
