route:
  receiver: firsthand
  group_by: [alertname, instance]
  group_wait: 5s  # evidence fades
  group_interval: 1m
  repeat_interval: 1h

receivers:
  - name: firsthand
    webhook_configs:
      - url: http://hosts-gateway:8470/alerts
        send_resolved: true
        http_config:
          authorization:
            credentials_file: /run/secrets/hosts_alert_token
