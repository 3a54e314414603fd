"""Does with a pod's spec what a kubelet would: volumes, variables and probes."""

import re
import tempfile
from pathlib import Path

from container import Container
from processes import get

# A server that listened on 127.0.0.1 alone would not answer here.
POD_IP = "127.0.0.2"


def project(directory, files):
    """Fills or renews a volume as Kubernetes does, by the swap of one link."""
    version = Path(tempfile.mkdtemp(prefix="..", dir=directory))
    (directory / "..new").symlink_to(version.name)
    for name, text in files.items():
        (version / name).write_text(text)
    (directory / "..new").replace(directory / "..data")
    for name in files:
        if not (directory / name).is_symlink():
            (directory / name).symlink_to(f"..data/{name}")


class Pod(Container):
    """The one container of a pod's spec.

    `data` has the files of each Secret and ConfigMap by its name. `image` has the
    `entrypoint`, `env` and `mounts` that stand for the image.
    """

    def __init__(self, spec, directory, data, image, hosts=()):
        (self.spec,) = spec["containers"]
        self.volumes = {}
        for volume in spec["volumes"]:
            self.volumes[volume["name"]] = path = directory / volume["name"]
            path.mkdir(parents=True)
            self._fill(path, volume, data)
        mounts = [
            (self.volumes[mount["name"]], mount["mountPath"], mount.get("readOnly"))
            for mount in self.spec["volumeMounts"]
        ]

        env = dict(image.get("env", {}))
        for source in self.spec.get("envFrom", []):
            env.update(data[source["secretRef"]["name"]])
        for variable in self.spec.get("env", []):
            if key := variable.get("valueFrom", {}).get("secretKeyRef"):
                env[variable["name"]] = data[key["name"]][key["key"]]
            else:
                env[variable["name"]] = variable["value"]
        words = (self.spec.get("command") or image["entrypoint"]) + self.spec.get(
            "args", []
        )
        command = [re.sub(r"\$\((\w+)\)", lambda m: env[m[1]], str(w)) for w in words]
        mounts += image.get("mounts", [])
        super().__init__(command, directory, env=env, mounts=mounts, hosts=hosts)

    @staticmethod
    def _fill(path, volume, data):
        if "persistentVolumeClaim" in volume:
            (path / "lost+found").mkdir(mode=0)
        elif source := volume.get("secret") or volume.get("configMap"):
            name = source.get("secretName") or source["name"]
            files = data.get(name, {}) if source.get("optional") else data[name]
            if "items" in source:
                files = {item["path"]: files[item["key"]] for item in source["items"]}
            project(path, files)

    def port(self, name):
        (port,) = (port for port in self.spec["ports"] if port["name"] == name)
        return port["containerPort"]

    def probe(self, kind):
        """The status of the startup, readiness or liveness probe."""
        request = self.spec[f"{kind}Probe"]["httpGet"]
        return get(f"http://{POD_IP}:{self.port(request['port'])}{request['path']}")[0]
