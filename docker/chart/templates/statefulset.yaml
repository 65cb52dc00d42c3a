{{- $name := include "firsthand.name" . }}
{{- $claims := and .Values.persistence.enabled (not .Values.persistence.existingClaim) }}
# Task queues are named after the host, so open runs need a pod that keeps its name.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "firsthand.labels" . | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  podManagementPolicy: Parallel  # or an upgrade would not replace a pod that fails
  selector:
    matchLabels: {{- include "firsthand.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "firsthand.labels" . | nindent 8 }}
      annotations:
        checksum/secrets: {{ include (print .Template.BasePath "/secrets.yaml") . | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "firsthand.serviceAccount" . }}
      enableServiceLinks: false  # they would set variables named FIRSTHAND_* and TEMPORAL_*
      shareProcessNamespace: true  # so that the pod's first process reaps orphans
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: firsthand
          image: "{{ required "Build docker/Dockerfile, push it, and set image.repository to its name." .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --listen, 0.0.0.0, --port, "8470"]
          ports:
            - {name: http, containerPort: 8470}
          envFrom:
            {{- with .Values.existingSecret }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
            {{- if .Values.alertToken }}
            - secretRef: {name: {{ $name }}-token}
            {{- end }}
          env:
            {{- if .Values.temporal.address }}
            - {name: TEMPORAL_ADDRESS, value: {{ quote .Values.temporal.address }}}
            - {name: TEMPORAL_NAMESPACE, value: {{ quote .Values.temporal.namespace }}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Not /healthz, which fails while Temporal is down: a restart would lose the held alerts.
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            tcpSocket: {port: http}
            periodSeconds: 20
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/firsthand}
            - {name: config, mountPath: /etc/firsthand, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          secret:
            secretName: {{ .Values.existingConfigSecret | default (printf "%s-config" $name) | quote }}
            items: [{key: firsthand.toml, path: firsthand.toml}]
        - {name: tmp, emptyDir: {}}
        {{- if .Values.persistence.existingClaim }}
        - {name: state, persistentVolumeClaim: {claimName: {{ quote .Values.persistence.existingClaim }}}}
        {{- else if not $claims }}
        - {name: state, emptyDir: {}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
  {{- if $claims }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ quote .Values.persistence.size }}}
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- end }}
