{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
{{- if not $.Values.monitoring.serviceMonitor.enabled }}
{{- fail "monitoring.prometheusRule needs monitoring.serviceMonitor.enabled, whose job its alerts watch" }}
{{- end }}
{{- $job := printf "job=%q" (include "evosearch.job" $) }}
{{- $search := "Search {{ $labels.namespace }}/{{ $labels.search }}" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "evosearch.metadata" $ | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    - name: evosearch
      rules:
        - alert: EvosearchOperatorDown
          expr: max by (job) (evosearch_leader{ {{- $job -}} }) == 0 or absent(evosearch_leader{ {{- $job -}} })
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica of the evosearch operator is acting.
            description: Running trainers go on, but no result is collected and no trainer starts.

        - alert: EvosearchSearchStalled
          expr: |
            max by (job, namespace, search) (evosearch_search_progressing{ {{- $job -}} }) == 0
            and on (job, namespace, search) evosearch_search_phase{ {{- $job }}, phase="Running"} == 1
          for: {{ .stalledFor }}
          labels: {severity: warning}
          annotations:
            summary: {{ $search }} is stalled.
            description: It has made no progress for {{ .stalledFor }}. Its Progressing condition says why.

        - alert: EvosearchSearchSilent
          expr: |
            time() - max by (job, namespace, search) (evosearch_last_progress_timestamp_seconds{ {{- $job -}} })
              > {{ int .silentHours }} * 3600
            and on (job, namespace, search) evosearch_search_progressing{ {{- $job -}} } == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{ $search }} may hold hung trainers.
            description: No trainer has begun or ended for {{ int .silentHours }} hours. Set its trainer.timeout.

        {{- /* A busy search always has a pod that is starting, so a few idle GPUs are no cause for alarm. */}}
        - alert: EvosearchGpusIdle
          expr: |
            max by (job, namespace, search) (evosearch_gpus_held{ {{- $job -}} } > 0)
              >= 2 * max by (job, namespace, search) (evosearch_gpus_training{ {{- $job -}} })
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: {{ $search }} holds GPUs that do not train.
            description: For 30 minutes, at least half of the GPUs that its pods hold have not been training.

        {{- /* increase() would miss each series' first value: at a new reason, and on a new leader. */}}
        - record: search:evosearch_individuals:total
          expr: |
            sum without (reason) (max by (job, namespace, search, outcome, reason) (evosearch_individuals_total{ {{- $job -}} }))
        - record: search:evosearch_individuals:last_hour
          expr: |
            search:evosearch_individuals:total{ {{- $job -}} }
              - last_over_time(search:evosearch_individuals:total{ {{- $job -}} }[1h] offset 1h)
            or search:evosearch_individuals:total{ {{- $job -}} }
        - alert: EvosearchHighFailureRate
          expr: |
            (search:evosearch_individuals:last_hour{ {{- $job }}, outcome="Failed"} >= 3)
              / ignoring (outcome) sum without (outcome) (search:evosearch_individuals:last_hour{ {{- $job -}} })
              > {{ .failureShare }}
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{ $search }} has many failures.
            description: {{ "'{{ $value | humanizePercentage }} of the individuals that ended in the last hour failed.'" }}
{{- end }}
{{- end }}
