apiVersion: v1
kind: ServiceAccount
metadata:
  name: stamp-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: stamp-operator
rules:
  # Caucus. Kubernetes cannot limit create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [stamp-operator]
    verbs: [get, watch, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # The controller.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: stamp-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: stamp-operator
subjects:
  - kind: ServiceAccount
    name: stamp-operator
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stamp-operator
spec:
  replicas: 2
  selector:
    matchLabels:
      app: stamp-operator
  template:
    metadata:
      labels:
        app: stamp-operator
    spec:
      serviceAccountName: stamp-operator
      containers:
        - name: operator
          image: stamp-operator:dev # see README.md
          args: ["-name=$(POD_NAME)", "-namespace=$(POD_NAMESPACE)", "-probes=:8081", "-metrics=:8080"]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          livenessProbe:
            httpGet:
              path: /healthz
              port: 8081
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
