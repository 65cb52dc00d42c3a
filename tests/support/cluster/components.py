"""The command and the settings of each program that runs on the node."""

import json
import resource

from support.cluster.addresses import (
    DNS_IP,
    INGRESS_PORT,
    NODE,
    NODE_IP,
    PODS,
    REGISTRY,
    REGISTRY_PORT,
    SERVICES,
)
from support.cluster.images import PAUSE
from support.cluster.programs import DEBIAN

_ETCD = "http://127.0.0.1:2379"
_VOLUME_PLUGINS = "/var/lib/volume-plugins"  # the default would be made in the machine's /usr


def _flags(**values):
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def _etcd(folder, credentials):
    # /run is in memory, so a busy disk can't cost anyone a lease.
    urls = _flags(listen_client_urls=_ETCD, advertise_client_urls=_ETCD)
    return ["etcd", "--data-dir=/run/etcd", "--listen-peer-urls=http://127.0.0.1:2380", *urls]


def _api_server(folder, credentials):
    flags = _flags(
        etcd_servers=_ETCD,
        advertise_address=NODE_IP,
        service_cluster_ip_range=SERVICES,
        authorization_mode="Node,RBAC",
        enable_admission_plugins="NodeRestriction",
        client_ca_file=credentials.authority,
        tls_cert_file=credentials.server,
        tls_private_key_file=credentials.server,
        kubelet_client_certificate=credentials.superuser,
        kubelet_client_key=credentials.superuser,
        kubelet_preferred_address_types="InternalIP",
        service_account_issuer="https://kubernetes.default.svc",
        service_account_key_file=credentials.token_key,
        service_account_signing_key_file=credentials.token_key,
        shutdown_watch_termination_grace_period="1s",
        feature_gates="SizeBasedListCostEstimate=false",  # it needs a newer etcd
    )
    return ["kube-apiserver", *flags]


def _controller_manager(folder, credentials):
    flags = _flags(
        kubeconfig=credentials.for_user("system:kube-controller-manager"),
        secure_port=0,
        use_service_account_credentials="true",
        service_account_private_key_file=credentials.token_key,
        root_ca_file=credentials.authority,
        flex_volume_plugin_dir=_VOLUME_PLUGINS,
        node_monitor_grace_period="25s",  # half the default, to shorten tests of a lost node
    )
    return ["kube-controller-manager", *flags]


def _scheduler(folder, credentials):
    kubeconfig = credentials.for_user("system:kube-scheduler")
    return ["kube-scheduler", *_flags(kubeconfig=kubeconfig, secure_port=0)]


def _containerd(folder, credentials):
    addresses = {"type": "host-local", "subnet": PODS, "gateway": NODE_IP}
    bridge = {"type": "bridge", "bridge": "pods", "isDefaultGateway": True, "hairpinMode": True}
    network = {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge | {"ipam": addresses}]}
    _write(folder / "cni/pods.conflist", network)
    # containerd ignores the file unless it has a table of hosts.
    hosts = f'server = "http://127.0.0.1:{REGISTRY_PORT}"\n[host]\n'
    _write(folder / f"hosts/{REGISTRY}/hosts.toml", hosts)
    config = f"""
        version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]  # it writes to the machine's /opt

        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{PAUSE}"
        disable_apparmor = true
        restrict_oom_score_adj = true  # root may lack CAP_SYS_RESOURCE
        cni = {{ bin_dir = "{DEBIAN}/usr/lib/cni", conf_dir = "{folder}/cni" }}
        registry = {{ config_path = "{folder}/hosts" }}
    """
    return ["containerd", "--config", _write(folder / "containerd.toml", config)]


def _kubelet(folder, credentials):
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"x509": {"clientCAFile": str(credentials.authority)}},
        "clusterDNS": [DNS_IP],
        "clusterDomain": "cluster.local",
        "maxPods": 250,
        "volumePluginDir": _VOLUME_PLUGINS,
        "volumeStatsAggPeriod": "5s",  # so that a full emptyDir is soon noticed
        # The rest make do with the machine as it is, however full its disk.
        "evictionHard": {"memory.available": "50Mi", "nodefs.available": "50Mi"},
        "imageGCHighThresholdPercent": 100,
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
        "oomScoreAdj": 0,
    }
    flags = _flags(
        config=_write(folder / "kubelet.json", config),
        kubeconfig=credentials.for_user(f"system:node:{NODE}", "system:nodes"),
        node_ip=NODE_IP,
    )
    return ["kubelet", *flags]


def _proxy(folder, credentials):
    flags = _flags(
        kubeconfig=credentials.for_user("system:kube-proxy"),
        proxy_mode="nftables",
        cluster_cidr=PODS,
        # With zeros, it leaves the machine's settings alone.
        oom_score_adj=0,
        conntrack_max_per_core=0,
        conntrack_tcp_timeout_established=0,
        conntrack_tcp_timeout_close_wait=0,
    )
    return ["kube-proxy", *flags]


def _registry(folder, credentials):
    """It holds nothing, so a pull gets "not found", or under private/ "unauthorized"."""
    config = _write(folder / "registry/httpd.conf", "/v2/private:puller:unknown\n")
    address = f"127.0.0.1:{REGISTRY_PORT}"
    return ["busybox", "httpd", "-f", "-p", address, "-h", config.parent, "-c", config]


def _ingress_controller(folder, credentials):
    return [
        "env",
        f"KUBECONFIG={credentials.for_user('traefik', 'system:masters')}",
        "traefik",
        "--global.checknewversion=false",
        f"--entrypoints.web.address=127.0.0.1:{INGRESS_PORT}",
        f"--providers.kubernetesingress.ingressendpoint.ip={NODE_IP}",
    ]


COMPONENTS = {
    "etcd": _etcd,
    "kube-apiserver": _api_server,
    "kube-controller-manager": _controller_manager,
    "kube-scheduler": _scheduler,
    "containerd": _containerd,
    "kubelet": _kubelet,
    "kube-proxy": _proxy,
    "registry": _registry,
    "traefik": _ingress_controller,
}
