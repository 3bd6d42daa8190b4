apiVersion: apps/v1
kind: Deployment
metadata: {{- include "evosearch.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "evosearch.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "evosearch.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "evosearch.name" . }}
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: operator
          image: {{ include "evosearch.image" (list . "operator") | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --operator-image={{ include "evosearch.image" (list . "operator") }}
            - --trainer-image={{ include "evosearch.image" (list . "trainer") }}
            - --service-account={{ .Release.Namespace }}/{{ include "evosearch.name" . }}
            - --gpu-resource={{ .Values.gpuResource }}
            - --lease-namespace={{ .Release.Namespace }}
            - --lease-name={{ include "evosearch.name" . }}
            - --metrics-port={{ .Values.monitoring.port }}
            - --log-level={{ .Values.logLevel }}
            {{- range .Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- range .Values.imagePullSecrets }}
            - --image-pull-secret={{ .name }}
            {{- end }}
            {{- $defaults := dict }}
            {{- range $name, $value := .Values.trainerDefaults }}
            {{- if $value }}{{ $_ := set $defaults $name $value }}{{ end }}
            {{- end }}
            {{- with $defaults }}
            - {{ printf "--trainer-defaults=%s" (toJson .) | quote }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.monitoring.port }}}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "evosearch.selector" . | nindent 20 }}
      {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "evosearch.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "evosearch.selector" . | nindent 6 }}
{{- end }}
