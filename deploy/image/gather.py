"""Copies what the two programs need out of the conda-forge environment.

Usage: gather.py PREFIX LICENSES DESTINATION

LICENSES has a folder of licence texts for each package. DESTINATION becomes a tree
to lay over the base image.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

PROGRAMS = ("posenc", "posenc-server")


def libraries_of(program: Path, prefix: Path) -> set[Path]:
    """The environment's libraries that the program loads, directly or not."""
    listing = subprocess.check_output(["ldd", program], text=True)
    if "not found" in listing:
        sys.exit(f"{program} lacks a library:\n{listing}")
    paths = map(Path, re.findall(r"=> (/\S+)", listing))
    return {
        path.parent.resolve() / path.name
        for path in paths
        if path.resolve().is_relative_to(prefix)
    }


def copy_stripped(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["strip", "--strip-unneeded", "-o", target, source], check=True)
    target.chmod(0o755)


def record_packages(files: set[Path], prefix: Path, licenses: Path, out: Path) -> None:
    """Names the files' packages where scanners look, and adds their licences."""
    shipped = {str(file.resolve().relative_to(prefix)) for file in files}
    (out / "conda-meta").mkdir()
    for path in (prefix / "conda-meta").glob("*.json"):
        record = json.loads(path.read_text())
        if shipped.isdisjoint(record["files"]):
            continue
        # The rest of a record says where it was downloaded from, which may be private.
        summary = {key: record[key] for key in ("name", "version", "build", "license")}
        (out / "conda-meta" / path.name).write_text(json.dumps(summary) + "\n")
        texts = out / "licenses" / record["name"]
        if (licenses / path.stem).is_dir():
            shutil.copytree(licenses / path.stem, texts)
        # GCC's libraries install theirs instead.
        for file in record["files"]:
            if file.startswith("share/licenses/"):
                texts.mkdir(parents=True, exist_ok=True)
                shutil.copy(prefix / file, texts)


def main(prefix: Path, licenses: Path, destination: Path) -> None:
    out = destination / prefix.relative_to("/")
    programs = {prefix / "bin" / name for name in PROGRAMS}
    binaries = programs.union(*(libraries_of(path, prefix) for path in programs))
    for binary in binaries:
        copy_stripped(binary, out / binary.relative_to(prefix))

    # Where gRPC looks for the system's roots, which a slim base image lacks.
    roots = prefix / "ssl" / "cacert.pem"
    (destination / "etc/ssl/certs").mkdir(parents=True)
    shutil.copy(roots, destination / "etc/ssl/certs/ca-certificates.crt")

    record_packages(binaries | {roots}, prefix, licenses, out)
    (out / "licenses" / "posenc").mkdir(parents=True)
    shutil.copy(Path(__file__).parents[2] / "LICENSE", out / "licenses" / "posenc")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
