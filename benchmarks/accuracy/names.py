"""What the lab draws its names from."""

SERVICES = """
    billing checkout indexer mailer renderer scheduler search-api ledgerd thumbnails geocoder
    notifier importer pricing webhooks reports transcoder catalog sessiond crawler ranker
    invoicer relay authd tiler archiver matcher quotes feedgen shipper auditor planner tokend
""".split()  # noqa: SIM905

PLACES = ["data", "vol", "store", "app data", "pool", "scratch"]

ALERTS: dict[str, list[str]] = {
    "cpu": ["HostHighCpuLoad", "NodeCPUHighUsage", "HighCPU", "CPU usage above threshold"],
    "load": ["NodeSystemSaturation", "LoadAverageHigh", "HostHighLoad5"],
    "memory": ["ContainerHighMemoryUsage", "HighMemory", "MemoryUsageGrowing"],
    "oom": ["HostOomKillDetected", "ContainerOOMKilled"],
    "disk_space": ["HostOutOfDiskSpace", "NodeFilesystemAlmostOutOfSpace", "DiskFull"],
    "inodes": ["HostOutOfInodes", "NodeFilesystemAlmostOutOfFiles"],
    "disk_io": ["HostUnusualDiskIo", "NodeDiskIOSaturation", "DiskIOHigh"],
    "network": ["TCPErrors", "HostNetworkProblem"],
    "fd": ["TooManyOpenFiles", "ProcessFileDescriptorsHigh"],
    "service_down": ["ServiceDown", "ProcessNotRunning", "ProbeFailed"],
    "other": ["CertificateExpiresSoon", "OrderBacklogGrowing", "HostClockSkew"],
}
