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
  # Leader election. kubebuilder's own role grants all of this.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # The controllers.
  - apiGroups: [""]
    resources: [configmaps, serviceaccounts]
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
          args:
            - -name=$(POD_NAME)
            - -namespace=$(POD_NAMESPACE)
            - -health-probe-bind-address=:8081
            - -metrics-bind-address=:8080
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
