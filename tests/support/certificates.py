"""Certificates for tests, made by the `openssl` program."""

import subprocess
from pathlib import Path
from typing import NamedTuple

NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split()


class Identity(NamedTuple):
    certificate: Path
    key: Path


def openssl(*arguments):
    subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True)


class Authority:
    """A CA whose files are in `directory`. Its own certificate is `.certificate`."""

    def __init__(self, directory, name="ca"):
        self.prefix = Path(directory) / name
        self.certificate = Path(f"{self.prefix}.crt")
        self.key = Path(f"{self.prefix}.key")
        openssl(
            *["req", "-x509", *NEW_KEY, "-days", 2, "-subj", f"/CN=test {name}"],
            *["-keyout", self.key, "-out", self.certificate],
        )

    def issue(self, name, hosts="DNS:localhost,IP:127.0.0.1", days=2):
        """For a server at `hosts`, or a client. With days=-1 it has expired."""
        stem = f"{self.prefix}-{name}"
        identity = Identity(Path(f"{stem}.crt"), Path(f"{stem}.key"))
        openssl(
            *["req", *NEW_KEY, "-subj", f"/CN={name}", "-keyout", identity.key],
            *["-addext", f"subjectAltName={hosts}", "-out", f"{stem}.csr"],
        )
        openssl(
            *["x509", "-req", "-in", f"{stem}.csr", "-copy_extensions", "copy"],
            *["-CA", self.certificate, "-CAkey", self.key, "-days", days],
            *["-out", identity.certificate],
        )
        return identity


def server_flags(identity):
    return ["--tls-cert", identity.certificate, "--tls-key", identity.key]
