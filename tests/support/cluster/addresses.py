"""Names and addresses that exist only inside the cluster."""

NODE = "node-1"
NODE_IP, PODS = "10.42.0.1", "10.42.0.0/22"
API_IP, DNS_IP, SERVICES = "10.43.0.1", "10.43.0.10", "10.43.0.0/22"
API_PORT, REGISTRY_PORT, INGRESS_PORT = 6443, 5000, 8000
REGISTRY = "registry.test"
