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

    def issue(self, name, hosts="DNS:localhost,IP:127.0.0.1", years=(2020, 2049)):
        """For a server at `hosts`, or a client, valid between two New Years."""
        stem = f"{self.prefix}-{name}"
        identity = Identity(Path(f"{stem}.crt"), Path(f"{stem}.key"))
        openssl(
            *["req", *NEW_KEY, "-subj", f"/CN={name}", "-keyout", identity.key],
            *["-addext", f"subjectAltName={hosts}", "-out", f"{stem}.csr"],
        )
        # Only `openssl ca` takes dates in every version.
        Path(f"{stem}.db").write_text("")
        Path(f"{stem}.cnf").write_text(
            f"[own]\ndatabase={stem}.db\nrand_serial=yes\ncopy_extensions=copy\n"
            "default_md=sha256\npolicy=names\n[names]\ncommonName=supplied\n"
        )
        start, end = (f"{year}0101000000Z" for year in years)
        openssl(
            *["ca", "-batch", "-notext", "-config", f"{stem}.cnf", "-name", "own"],
            *["-cert", self.certificate, "-keyfile", self.key, "-in", f"{stem}.csr"],
            *["-startdate", start, "-enddate", end, "-outdir", self.prefix.parent],
            *["-out", identity.certificate],
        )
        return identity


def server_flags(identity):
    return ["--tls-cert", identity.certificate, "--tls-key", identity.key]
