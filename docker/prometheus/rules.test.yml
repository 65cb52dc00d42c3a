# promtool test rules rules.test.yml
rule_files: [rules.yml]

tests:
  - name: busy CPUs, and not those that wait for a disk
    interval: 1m
    input_series:
      - series: 'node_cpu_seconds_total{instance="ill", cpu="0", mode="user"}'
        values: 0+54x10
      - series: 'node_cpu_seconds_total{instance="ill", cpu="0", mode="idle"}'
        values: 0+6x10
      - series: 'node_cpu_seconds_total{instance="well", cpu="0", mode="user"}'
        values: 0+6x10
      - series: 'node_cpu_seconds_total{instance="well", cpu="0", mode="iowait"}'
        values: 0+54x10
    alert_rule_test:
      - {alertname: HostHighCpu, eval_time: 4m}
      - alertname: HostHighCpu
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: ill}
            exp_annotations: {summary: The CPUs are 90% busy}

  - name: load for each CPU
    interval: 1m
    input_series:
      - series: 'node_load1{instance="ill"}'
        values: 3+0x10
      - series: 'node_cpu_seconds_total{instance="ill", cpu="0", mode="idle"}'
        values: 0+0x10
      - series: 'node_load1{instance="well"}'
        values: 3+0x10
      - series: 'node_cpu_seconds_total{instance="well", cpu="0", mode="idle"}'
        values: 0+0x10
      - series: 'node_cpu_seconds_total{instance="well", cpu="1", mode="idle"}'
        values: 0+0x10
    alert_rule_test:
      - {alertname: HostHighLoad, eval_time: 4m}
      - alertname: HostHighLoad
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: ill}
            exp_annotations: {summary: The load is 3 for each CPU}

  - name: memory
    interval: 1m
    input_series:
      - series: 'node_memory_MemAvailable_bytes{instance="ill"}'
        values: 5+0x10
      - series: 'node_memory_MemTotal_bytes{instance="ill"}'
        values: 100+0x10
      - series: 'node_memory_MemAvailable_bytes{instance="well"}'
        values: 15+0x10
      - series: 'node_memory_MemTotal_bytes{instance="well"}'
        values: 100+0x10
    alert_rule_test:
      - {alertname: HostMemoryLow, eval_time: 1m}
      - alertname: HostMemoryLow
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: ill}
            exp_annotations: {summary: Memory is 95% used}

  - name: space without root's reserve, and not on a read-only image
    interval: 1m
    input_series:
      - series: 'node_filesystem_size_bytes{instance="ill", mountpoint="/data"}'
        values: 110+0x10
      - series: 'node_filesystem_free_bytes{instance="ill", mountpoint="/data"}'
        values: 15+0x10
      - series: 'node_filesystem_avail_bytes{instance="ill", mountpoint="/data"}'
        values: 5+0x10
      - series: 'node_filesystem_readonly{instance="ill", mountpoint="/data"}'
        values: 0+0x10
      - series: 'node_filesystem_size_bytes{instance="ill", mountpoint="/image"}'
        values: 100+0x10
      - series: 'node_filesystem_free_bytes{instance="ill", mountpoint="/image"}'
        values: 0+0x10
      - series: 'node_filesystem_avail_bytes{instance="ill", mountpoint="/image"}'
        values: 0+0x10
      - series: 'node_filesystem_readonly{instance="ill", mountpoint="/image"}'
        values: 1+0x10
      - series: 'node_filesystem_size_bytes{instance="well", mountpoint="/"}'
        values: 100+0x10
      - series: 'node_filesystem_free_bytes{instance="well", mountpoint="/"}'
        values: 15+0x10
      - series: 'node_filesystem_avail_bytes{instance="well", mountpoint="/"}'
        values: 15+0x10
    alert_rule_test:
      - {alertname: HostDiskSpaceLow, eval_time: 1m}
      - alertname: HostDiskSpaceLow
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: ill, mountpoint: /data}
            exp_annotations: {summary: /data is 95% full}

  - name: inodes, and not where there is no count of them
    interval: 1m
    input_series:
      - series: 'node_filesystem_files{instance="ill", mountpoint="/data"}'
        values: 100+0x10
      - series: 'node_filesystem_files_free{instance="ill", mountpoint="/data"}'
        values: 5+0x10
      - series: 'node_filesystem_files{instance="ill", mountpoint="/btrfs"}'
        values: 0+0x10
      - series: 'node_filesystem_files_free{instance="ill", mountpoint="/btrfs"}'
        values: 0+0x10
      - series: 'node_filesystem_files{instance="well", mountpoint="/"}'
        values: 100+0x10
      - series: 'node_filesystem_files_free{instance="well", mountpoint="/"}'
        values: 15+0x10
    alert_rule_test:
      - {alertname: HostInodesLow, eval_time: 1m}
      - alertname: HostInodesLow
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: ill, mountpoint: /data}
            exp_annotations: {summary: /data has used 95% of its inodes}

  - name: a busy disk
    interval: 1m
    input_series:
      - series: 'node_disk_io_time_seconds_total{instance="ill", device="sda"}'
        values: 0+57x10
      - series: 'node_disk_io_time_seconds_total{instance="well", device="sda"}'
        values: 0+48x10
    alert_rule_test:
      - {alertname: HostDiskIoSaturated, eval_time: 4m}
      - alertname: HostDiskIoSaturated
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: ill, device: sda}
            exp_annotations: {summary: sda is 95% busy}

  - name: a new kill, and not an old one
    interval: 1m
    input_series:
      - series: 'node_vmstat_oom_kill{instance="ill"}'
        values: 0 0 0 1+0x7
      - series: 'node_vmstat_oom_kill{instance="well"}'
        values: 7+0x10
    alert_rule_test:
      - {alertname: HostOomKill, eval_time: 10m}
      - alertname: HostOomKill
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: ill}
            exp_annotations: {summary: The kernel killed a process for lack of memory}

  - name: the host's descriptors
    interval: 1m
    input_series:
      - series: 'node_filefd_allocated{instance="ill"}'
        values: 90+0x10
      - series: 'node_filefd_maximum{instance="ill"}'
        values: 100+0x10
      - series: 'node_filefd_allocated{instance="well"}'
        values: 80+0x10
      - series: 'node_filefd_maximum{instance="well"}'
        values: 100+0x10
    alert_rule_test:
      - {alertname: HostFileDescriptorsLow, eval_time: 1m}
      - alertname: HostFileDescriptorsLow
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: ill}
            exp_annotations: {summary: File descriptors are 90% used}

  - name: a process's descriptors
    interval: 1m
    input_series:
      - series: 'process_open_fds{instance="ill", job="shop"}'
        values: 90+0x10
      - series: 'process_max_fds{instance="ill", job="shop"}'
        values: 100+0x10
      - series: 'process_open_fds{instance="well", job="shop"}'
        values: 80+0x10
      - series: 'process_max_fds{instance="well", job="shop"}'
        values: 100+0x10
    alert_rule_test:
      - {alertname: ProcessFileDescriptorsLow, eval_time: 1m}
      - alertname: ProcessFileDescriptorsLow
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: ill, job: shop}
            exp_annotations: {summary: shop has used 90% of its descriptors}

  - name: a silent host, and not one missed scrape or another job
    interval: 1m
    input_series:
      - series: 'up{instance="ill", job="node"}'
        values: 0+0x10
      - series: 'up{instance="well", job="node"}'
        values: 1+0x9 0
      - series: 'up{instance="well", job="shop"}'
        values: 0+0x10
    alert_rule_test:
      - {alertname: HostDown, eval_time: 1m}
      - alertname: HostDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: ill, job: node}
            exp_annotations: {summary: Its node_exporter doesn't answer}
