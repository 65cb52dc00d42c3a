{{- if not (or .Values.alertToken .Values.existingSecret) }}
{{- fail "Alerts need a token. Set alertToken, or existingSecret to a Secret with the key FIRSTHAND_ALERT_TOKEN." }}
{{- end }}
{{- if .Values.alertToken }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "firsthand.name" . }}-token
  labels: {{- include "firsthand.labels" . | nindent 4 }}
data:
  FIRSTHAND_ALERT_TOKEN: {{ .Values.alertToken | b64enc }}
{{- end }}
{{- if not .Values.existingConfigSecret }}
---
# A Secret, since a config may hold a database's password.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "firsthand.name" . }}-config
  labels: {{- include "firsthand.labels" . | nindent 4 }}
data:
  firsthand.toml: {{ include "firsthand.config" . | b64enc }}
{{- end }}
