"""The queries for cAdvisor's, Istio's and node_exporter's series."""

from firsthand.integrations.kubernetes.workload_metrics import WorkloadMetric
from firsthand.servers.promql import POD_NAME, quoted


def of_workloads(namespace: str, cluster: str, seconds: int) -> dict[WorkloadMetric, str]:
    """Each gives one series for each value of the label `workload`, the most needed first.

    `cluster` is a matcher for the cluster's label, and `seconds` is how far a rate looks back.
    """
    pods = f'namespace={quoted(namespace)},pod!="",{cluster}'
    containers = f'{pods},container!~"|POD"'  # the others are the sums for a whole pod
    called = f"destination_workload_namespace={quoted(namespace)},{cluster}"

    def rate(metric: str, *matchers: str) -> str:
        return f"rate({metric}{{{','.join(matchers)}}}[{seconds}s])"

    def by_pod_owner(total: str, query: str) -> str:
        named = f'label_replace({query}, "workload", "$1", "pod", "{POD_NAME}")'
        return f"{total} by (workload) ({named})"

    def by_callee(query: str) -> str:
        return f'label_replace({query}, "workload", "$1", "destination_workload", "(.+)")'

    def latency(quantile: float, reporter: str) -> str:
        buckets = rate(
            "istio_request_duration_milliseconds_bucket", called, f'reporter="{reporter}"'
        )
        summed = f"sum by (destination_workload, le) ({buckets})"
        return by_callee(f"histogram_quantile({quantile}, {summed})")

    def requests(*matchers: str) -> str:
        served = rate("istio_requests_total", called, 'reporter="destination"', *matchers)
        return f"sum by (destination_workload) ({served})"

    # kube-prometheus drops the count of throttled seconds, and keeps that of periods.
    throttled = rate("container_cpu_cfs_throttled_periods_total", containers)
    periods = rate("container_cpu_cfs_periods_total", containers)
    succeeded = requests('response_code!~"5..|0"')
    return {
        "latency": latency(0.9, "source"),
        "server_latency": latency(0.9, "destination"),
        "cpu": by_pod_owner("sum", rate("container_cpu_usage_seconds_total", containers)),
        "throttled": by_pod_owner("max", f"{throttled} / {periods}"),
        "request_rate": by_callee(requests()),
        "median_latency": latency(0.5, "source"),
        "success_rate": by_callee(f"({succeeded} or 0 * {requests()}) / {requests()}"),
        "packets": by_pod_owner("sum", rate("container_network_receive_packets_total", pods)),
    }


def calls(namespace: str, cluster: str, seconds: int) -> str:
    """A series for each pair of workloads with a request between them in the last `seconds`."""
    ends = (f"{end}_workload_namespace={quoted(namespace)}" for end in ("source", "destination"))
    requests = f"rate(istio_requests_total{{{','.join(ends)},{cluster}}}[{seconds}s])"
    return f"sum by (source_workload, destination_workload) ({requests}) > 0"


def retransmits(cluster: str, seconds: int) -> str:
    """A series for each value of the label `nodename`."""
    resent = f"rate(node_netstat_Tcp_RetransSegs{{{cluster}}}[{seconds}s])"
    names = f"max by (instance, nodename) (node_uname_info{{{cluster}}})"
    return f"max by (nodename) ({names} * on (instance) group_left max by (instance) ({resent}))"
