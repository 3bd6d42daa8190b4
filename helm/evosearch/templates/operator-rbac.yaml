{{- $name := include "evosearch.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "evosearch.metadata" . | nindent 2 }}
{{- range $namespace := .Values.namespaces | default (list "") }}
{{- $kind := $namespace | empty | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- include "evosearch.roleMetadata" (list $ "operator" $namespace) | nindent 2 }}
rules:
  - {apiGroups: [evosearch.dev], resources: [evolutionsearches], verbs: [get, list, watch]}
  - {apiGroups: [evosearch.dev], resources: [individuals], verbs: [get, list, watch, create]}
  - {apiGroups: [evosearch.dev], resources: [evolutionsearches/status, individuals/status], verbs: [patch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list, create]}
  # For the names by which the pods of one individual find each other, under `trainer.nodes`.
  - {apiGroups: [""], resources: [services], verbs: [create]}
  # To count the GPUs that a trainer gets through Dynamic Resource Allocation.
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates], verbs: [get]}
  # For the user ids that OpenShift assigns.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  # For the account through which a search's trainers report. Without `escalate` and `bind`, the operator can
  # grant no right that it lacks.
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [create]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [create, patch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- include "evosearch.roleMetadata" (list $ "operator" $namespace) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}-operator}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "evosearch.roleMetadata" (list . "lease" .Release.Namespace) | nindent 2 }}
rules:
  # RBAC cannot confine `create` to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, update], resourceNames: [{{ $name }}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "evosearch.roleMetadata" (list . "lease" .Release.Namespace) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-lease}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
