"""Sockets and links, in the lane's own network namespace. All traffic is on loopback."""

from accuracy import fixtures, workloads
from accuracy.cases import CANT_TELL, Truth, caused_by
from accuracy.lab import Lab
from accuracy.registry import fault


def _healthy_traffic(lab: Lab) -> None:
    lab.run(workloads.serve, port := lab.port(), "drain")
    lab.run(workloads.send, port, 10_000, 0.05, lab.random.randint(2, 8))


@fault("network")
def listener_that_does_not_accept(lab: Lab) -> Truth:
    _healthy_traffic(lab)
    server = lab.run(workloads.serve, port := lab.port(), "ignore", lab.random.randint(2, 16))
    lab.run(workloads.call, port, 30, 0.1, True)
    return caused_by("listen_overflow", pid=server.pid, port=port)


@fault("network")
def sockets_never_closed(lab: Lab) -> Truth:
    _healthy_traffic(lab)
    server = lab.run(workloads.serve, port := lab.port(), "keep")
    lab.run(workloads.call, port, lab.random.randint(60, 400), 0.2, False)
    return caused_by("close_wait", pid=server.pid)


@fault("network")
def packets_lost_to_one_port(lab: Lab) -> Truth:
    lab.alert = lab.random.choice(["TCPRetransmitsHigh", "TCPErrors"])
    _healthy_traffic(lab)
    lab.run(workloads.serve, port := lab.port(), "drain")
    lab.run(workloads.send, port, 3000, 0.02, lab.random.randint(4, 20))
    rule = f"tcp dport {port} numgen random mod 100 < {lab.random.randint(15, 35)} drop"
    fixtures.firewall(lab, rule)
    return caused_by("retransmits", port=port)


@fault("network")
def mtu_mismatch(lab: Lab) -> Truth:
    lab.alert = "HostNetworkTransmitErrors"
    near, far = (f"eth{number}" for number in lab.random.sample(range(9), 2))
    lab.call("ip", "link", "add", near, "mtu", 9000, "type", "veth", "peer", far, "mtu", 1500)
    lab.callback(lab.call, "ip", "link", "delete", near)
    for end in (near, far):
        lab.call("ip", "link", "set", end, "up")
    lab.run(workloads.send_frames, near, 4000)
    return caused_by("interface_errors", device=[near, far])


@fault("network", alone=True)
def bulk_transfer(lab: Lab) -> Truth:
    lab.alert = lab.random.choice(["HostNetworkInterfaceSaturated", "NetworkTrafficHigh"])
    _healthy_traffic(lab)
    lab.run(workloads.serve, port := lab.port(), "drain")
    sender = lab.run(workloads.send, port, fixtures.mebibytes(lab, 0.4, 1), 0.01)
    return caused_by("traffic_hog", pid=sender.pid)


@fault("network")
def client_that_leaks_connections(lab: Lab) -> Truth:
    lab.alert = "TCPConnectionsHigh"
    _healthy_traffic(lab)
    fixtures.redis(lab, port := lab.port())
    client = lab.run(workloads.call, port, lab.random.randint(300, 500), 0.03, True)
    return caused_by("connection_leak", pid=client.pid)


@fault("network")
def a_connection_for_each_request(lab: Lab) -> Truth:
    lab.alert = "TCPTimeWaitHigh"
    lab.run(workloads.serve, port := lab.port(), "close")
    lab.run(workloads.call, port, lab.random.randint(1500, 2500), 0.005, False, 6000)
    return caused_by("connection_churn", port=port)


@fault("network")
def slow_reader_of_datagrams(lab: Lab) -> Truth:
    lab.alert = "UDPReceiveErrors"
    lab.run(workloads.read_datagrams, calm := lab.port(), 0)
    lab.run(workloads.send_datagrams, calm, 0.1)
    reader = lab.run(workloads.read_datagrams, port := lab.port(), 0.05)
    lab.run(workloads.send_datagrams, port, 0.05)
    return caused_by("udp_drops", pid=reader.pid, port=port)


@fault("network", trap=True)
def calm_network(lab: Lab) -> Truth:
    lab.alert = lab.random.choice([lab.alert, "NetworkTrafficHigh", "TCPConnectionsHigh"])
    _healthy_traffic(lab)
    return CANT_TELL
