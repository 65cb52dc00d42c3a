apiVersion: v1
kind: Service
metadata:
  name: {{ include "firsthand.name" . }}
  labels: {{- include "firsthand.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "firsthand.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
  # While Temporal is down the pod isn't ready, but it holds the alerts that reach it.
  publishNotReadyAddresses: true
