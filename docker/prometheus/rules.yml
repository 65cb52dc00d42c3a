# Firsthand tells each alert's kind from its name. The thresholds are above its own
# [thresholds], so that it finds the symptom of an alert that fires.
groups:
  - name: hosts
    rules:
      - alert: HostHighCpu
        # Waiting for a disk is left to HostDiskIoSaturated.
        expr: >-
          sum without (cpu, mode) (rate(node_cpu_seconds_total{mode!~"idle|iowait"}[2m]))
          / sum without (cpu, mode) (rate(node_cpu_seconds_total[2m])) > 0.85
        for: 5m
        annotations:
          summary: The CPUs are {{ $value | humanizePercentage }} busy

      - alert: HostHighLoad
        expr: node_load1 / count without (cpu, mode) (node_cpu_seconds_total{mode="idle"}) > 2
        for: 5m
        annotations:
          summary: The load is {{ $value | humanize }} for each CPU

      - alert: HostMemoryLow
        expr: 1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes > 0.9
        for: 2m
        annotations:
          summary: Memory is {{ $value | humanizePercentage }} used

      - alert: HostDiskSpaceLow
        # As df counts it: what is reserved for root is not free.
        expr: >-
          1 - node_filesystem_avail_bytes
          / (node_filesystem_size_bytes - node_filesystem_free_bytes + node_filesystem_avail_bytes)
          > 0.9 unless node_filesystem_readonly == 1
        for: 2m
        annotations:
          summary: "{{ $labels.mountpoint }} is {{ $value | humanizePercentage }} full"

      - alert: HostInodesLow
        expr: >-
          1 - node_filesystem_files_free / node_filesystem_files
          > 0.9 unless node_filesystem_readonly == 1
        for: 2m
        annotations:
          summary: "{{ $labels.mountpoint }} has used {{ $value | humanizePercentage }} of its inodes"

      - alert: HostDiskIoSaturated
        expr: rate(node_disk_io_time_seconds_total[2m]) > 0.9
        for: 5m
        annotations:
          summary: "{{ $labels.device }} is {{ $value | humanizePercentage }} busy"

      - alert: HostOomKill
        expr: increase(node_vmstat_oom_kill[5m]) > 0
        annotations:
          summary: The kernel killed a process for lack of memory

      - alert: HostFileDescriptorsLow
        expr: node_filefd_allocated / node_filefd_maximum > 0.85
        for: 2m
        annotations:
          summary: File descriptors are {{ $value | humanizePercentage }} used

      # systemd lifts the host's limit, so a process usually meets its own first.
      - alert: ProcessFileDescriptorsLow
        expr: process_open_fds / process_max_fds > 0.85
        for: 2m
        annotations:
          summary: "{{ $labels.job }} has used {{ $value | humanizePercentage }} of its descriptors"

      - alert: HostDown
        expr: up{job="node"} == 0
        for: 2m
        annotations:
          summary: Its node_exporter doesn't answer
