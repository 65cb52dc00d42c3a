"""The cluster's certificates and kubeconfigs."""

import base64

import trustme
import yaml

from support.cluster.addresses import API_IP, API_PORT, NODE_IP


def _encoded(pem):
    return base64.b64encode(pem.bytes()).decode()


class Credentials:
    def __init__(self, folder):
        self.folder, self._authority = folder / "credentials", trustme.CA()
        self.folder.mkdir()
        self.authority = self.folder / "authority.pem"
        self._authority.cert_pem.write_to_path(self.authority)
        names = ["127.0.0.1", NODE_IP, API_IP, "kubernetes.default.svc"]
        self.server = self._save("server", self._authority.issue_cert(*names))
        self.superuser = self._save("client", self._issue("apiserver", "system:masters"))
        self.token_key = self.folder / "tokens.pem"
        trustme.CA().private_key_pem.write_to_path(self.token_key)

    def _issue(self, user, group):
        return self._authority.issue_cert("user.test", common_name=user, organization_name=group)

    def _save(self, name, certificate):
        """Its key is in the same file."""
        path = self.folder / f"{name}.pem"
        certificate.private_key_and_cert_chain_pem.write_to_path(path)
        return path

    def for_user(self, name, group=None, port=API_PORT):
        certificate = self._issue(name, group)
        proof = {
            "client-certificate-data": _encoded(certificate.cert_chain_pems[0]),
            "client-key-data": _encoded(certificate.private_key_pem),
        }
        return self._kubeconfig(name, proof, port)

    def for_token(self, name, token, port):
        return self._kubeconfig(name, {"token": token}, port)

    def _kubeconfig(self, user, proof, port):
        cluster = {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority-data": _encoded(self._authority.cert_pem),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": proof}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
            "current-context": "test",
        }
        path = self.folder / f"{user.replace(':', '-')}.yaml"
        path.touch(0o600)
        path.write_text(yaml.safe_dump(config))
        return path
