global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: node
    static_configs:
      - targets: ["node-exporter:9100"]
        labels: {instance: docker-host}  # its name in [[fleet]]
    file_sd_configs:
      - files: [/etc/targets/*.yml]

  - job_name: firsthand
    static_configs:
      - targets:
          - hosts-gateway:8470
          - hosts-worker:8471
          - payments-gateway:8470
          - payments-worker:8471
