"""A real Kubernetes control plane on loopback. It has no node to run pods on."""

import contextlib
import http.client
import json
import secrets
import ssl
import subprocess

from chart import CHART, helm
from processes import Process

PORT = 6443
ETCD = "http://127.0.0.1:2379"
CONTROLLERS = "deployment,replicaset,job,serviceaccount,endpointslice,disruption"


class Cluster(contextlib.ExitStack):
    """etcd, kube-apiserver, and the controllers that make pods from templates."""

    def __init__(self, directory):
        super().__init__()
        self.directory = directory
        self.token = secrets.token_hex()
        self.certificate = directory / "apiserver.crt"
        self.kubeconfig = directory / "kubeconfig"

    def start(self):
        key, tokens = self.directory / "accounts.key", self.directory / "tokens.csv"
        subprocess.run(["openssl", "genrsa", "-out", key], check=True)
        tokens.write_text(f"{self.token},admin,admin,system:masters\n")
        self._write_kubeconfig()
        self._run(
            "etcd",
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={ETCD}",
            f"--advertise-client-urls={ETCD}",
        )
        self._run(
            "kube-apiserver",
            f"--etcd-servers={ETCD}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={PORT}",
            f"--cert-dir={self.directory}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--service-account-issuer=tests",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            # So that it is Pod Security that refuses a privileged pod.
            "--allow-privileged",
        ).wait_until(self._is_ready)
        self.wait_until = self._run(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={CONTROLLERS}",
            "--leader-elect=false",
            "--secure-port=0",
        ).wait_until

    def _run(self, *command):
        return self.enter_context(
            Process(command, self.directory / f"{command[0]}.log")
        )

    def _write_kubeconfig(self):
        entries = {
            "cluster": {
                "server": f"https://127.0.0.1:{PORT}",
                "certificate-authority": str(self.certificate),
            },
            "user": {"token": self.token},
            "context": {"cluster": "tests", "user": "tests"},
        }
        config = {f"{k}s": [{"name": "tests", k: v}] for k, v in entries.items()}
        self.kubeconfig.touch(mode=0o600)
        self.kubeconfig.write_text(json.dumps({**config, "current-context": "tests"}))

    def _is_ready(self):
        with contextlib.suppress(OSError):
            return self.request("GET", "/readyz")[0] == 200

    def request(self, method, path, body=None):
        """Returns the status and the text. A field that is not known is an error."""
        context = ssl.create_default_context(cafile=self.certificate)
        connection = http.client.HTTPSConnection("127.0.0.1", PORT, context=context)
        form = "merge-patch+json" if method == "PATCH" else "json"
        with contextlib.closing(connection):
            connection.request(
                method,
                f"{path}?fieldValidation=Strict",
                body and json.dumps(body),
                {
                    "Authorization": f"Bearer {self.token}",
                    "Content-Type": f"application/{form}",
                },
            )
            response = connection.getresponse()
            return response.status, response.read().decode()

    def call(self, method, path, body=None):
        """Expects success, and returns the object."""
        status, text = self.request(method, path, body)
        assert status < 300, text
        return json.loads(text)


class Namespace:
    """A new namespace that enforces the restricted Pod Security level."""

    def __init__(self, cluster):
        self.cluster = cluster
        labels = {
            f"pod-security.kubernetes.io/{mode}": "restricted"
            for mode in ("enforce", "warn")
        }
        namespace = {"metadata": {"generateName": "test-", "labels": labels}}
        created = cluster.call("POST", "/api/v1/namespaces", namespace)
        self.name = created["metadata"]["name"]
        cluster.wait_until(lambda: self.list("serviceaccounts"))

    def path(self, resource, version="v1"):
        root = "api" if version == "v1" else "apis"
        return f"/{root}/{version}/namespaces/{self.name}/{resource}"

    def list(self, resource, version="v1"):
        return self.cluster.call("GET", self.path(resource, version))["items"]

    def path_for(self, item):
        resource = item["kind"].lower().replace("policy", "policie") + "s"
        return self.path(resource, item["apiVersion"])

    def create(self, item):
        return self.cluster.call("POST", self.path_for(item), item)

    def wait_for_pods(self, count):
        self.cluster.wait_until(lambda: len(self.list("pods")) == count)
        return self.list("pods")

    @property
    def helm_flags(self):
        return ["--kubeconfig", self.cluster.kubeconfig, "--namespace", self.name]

    def install(self, values):
        """Installs or upgrades the release `posenc`, and returns Helm's result."""
        command = ["upgrade", "--install", "posenc", CHART, *self.helm_flags]
        return helm(*command, values=values)
