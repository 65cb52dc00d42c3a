"""Which metrics measure a Linux host, and the kinds of symptom that each can show."""

import re

# node_exporter, process-exporter, systemd_exporter and cAdvisor; then Netdata, collectd,
# OpenTelemetry, Vector, Telegraf and CloudWatch's alarms. Its exporters add a statistic to the
# name, and their `instance` is no EC2 host.
_OF_A_HOST = re.compile(
    r"(?:node|namedprocess|systemd|container|machine)_"
    r"|netdata_(?:system|cpu|disk|mem|net|ip|ipv4|md|apps?|cgroup|netfilter|sensors)_"
    r"|collectd_(?:cpu|load|memory|swap|df|disk|interface|processes)(?:_|$)"
    r"|(?:system|host)_(?:cpu|load\d*|n_cpus|memory|paging|filesystem|disk|network)(?:_|$)"
    r"|cpu_usage_(?:idle|user|system|iowait|steal|active)$"
    r"|(?:mem|swap|disk)_(?:used|free|available|total|inodes_[a-z]+)(?:_percent)?$"
    r"|(?:diskio|netstat|procstat|linux_sysctl_fs)_|net_(?:bytes|packets|err|drop)_"
    r"|aws_ec2_(?:cpuutilization|network(?:packets)?(?:in|out)|(?:disk|ebs)(?:read|write)[a-z]+)$"
)

# The first match wins. Its first kind is the metric's own; an alert's name may choose another.
_KINDS = [
    (r"oom", "oom memory"),
    (r"inodes|filesystem_files", "inodes"),
    (r"filefd|_fds?(?:_|$)|file_(?:descriptors|nr|max)|filedesc", "fd"),
    (r"unit_state|restart|num_procs$|start_time", "service_down"),
    (r"netstat|sockstat|softnet|conntrack|bonding|socket|tcp|udp|network|interface", "network"),
    (r"(?:^|_)(?:net|ip|ipv4)_", "network"),
    (r"filesystem_(?:avail|free|size|us|util)|fs_(?:usage|limit)|disk_space|_df_", "disk_space"),
    (r"^disk_(?:used|free|available|total)", "disk_space"),
    (r"disk|pressure_io|iowait|(?:read|write)s?_bytes|fs_(?:io|read|write)|blkio|_ebs", "disk_io"),
    (r"mem|swap|_ram|paging|vmstat_(?:pg|pswp)|page_faults", "memory oom"),
    (r"load|procs_(?:running|blocked)", "load cpu disk_io"),
    (r"cpu|context_switch|schedstat|_intr", "cpu load disk_io"),
]


def is_of_a_host(metric: str) -> bool:
    return bool(_OF_A_HOST.match(_base(metric)))


def kinds_of(metric: str) -> list[str]:
    """Empty for what no check measures, such as a temperature."""
    name = _base(metric).lower()
    if re.search(r"hwmon|thermal|edac|_md_|_info$|device_error|readonly", name):
        return []
    return next((kinds.split() for pattern, kinds in _KINDS if re.search(pattern, name)), [])


def _base(metric: str) -> str:
    """A recording rule is named level:metric:operation."""
    return metric.split(":")[-2] if metric.count(":") > 1 else metric
