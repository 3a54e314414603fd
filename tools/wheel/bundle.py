"""Adds the compiled parts to a wheel that has only the Python files.

Usage: bundle.py WHEEL COMPILED PREFIX DESTINATION

COMPILED is where CMake installed the component "python", and PREFIX is the conda-forge
environment that it was built in.

The libraries that the wheel bundles share a process with other builds of themselves:
NumPy loads the system's libstdc++, and TensorFlow its own protobuf and Abseil. So each
gets a new file name, and its symbols a prefix. The file name alone would not do, since
the loader merges C++'s static variables by name across all libraries.
"""

import json
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from gather import copy_stripped, libraries_of, record_packages

GLIBC = (2, 28)
PREFIX = "posenc_"

# A process can have only one stack unwinder. So the system's copy of this comes first,
# and ours supplies only the newer functions that it may lack.
LIBGCC = "libgcc_s.so.1"

# Their symbols keep their names, so that another build can replace them: the system's
# libgcc, or a user's own MPFR, GMP and keyutils, as the LGPL requires.
NOT_RENAMED = (LIBGCC, "libmpfr.", "libgmp.", "libkeyutils.")


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def exported_symbols(library: Path) -> set[str]:
    rows = map(str.split, run("nm", "-D", "--defined-only", library).splitlines())
    # An absolute symbol names a version of the library.
    return {name.partition("@")[0] for _, kind, name in rows if kind != "A"}


def make_private(binary: Path, libraries: set[str], renames: Path, rpath: str) -> None:
    edits = ["--force-rpath", "--set-rpath", rpath]
    for name in libraries.intersection(
        run("patchelf", "--print-needed", binary).split()
    ):
        edits += ["--replace-needed", name, PREFIX + name]
    if binary.name.startswith(PREFIX):
        edits += ["--set-soname", binary.name]
    run("patchelf", "--rename-dynamic-symbols", renames, binary)
    run("patchelf", *edits, binary)
    if not binary.name.startswith(PREFIX):
        run("patchelf", "--add-needed", LIBGCC, binary)


def check_glibc_versions(binary: Path) -> None:
    """auditwheel cannot certify a wheel with its own libstdc++, so this does."""
    listing = run("readelf", "--version-info", "--wide", binary)
    for version in re.findall(r"Name: GLIBC_([\d.]+)", listing):
        if tuple(map(int, version.split("."))) > GLIBC:
            sys.exit(
                f"{binary.name} needs glibc {version}, which is too new for the tag"
            )


def bundle_libraries(package: Path, prefix: Path, scratch: Path) -> set[Path]:
    """Returns the environment's files that it copied."""
    rpaths = dict.fromkeys(package.glob("*.abi3.so"), "$ORIGIN/lib")
    rpaths |= dict.fromkeys((package / "bin").iterdir(), "$ORIGIN/../lib")
    sources = set().union(*(libraries_of(binary, prefix) for binary in rpaths))
    renamed = (path for path in sources if not path.name.startswith(NOT_RENAMED))
    symbols = sorted(set().union(*map(exported_symbols, renamed)))
    renames = scratch / "renames"
    renames.write_text("".join(f"{name} {PREFIX}{name}\n" for name in symbols))

    for source in sources:
        copy = package / "lib" / (PREFIX + source.name)
        copy_stripped(source, copy)
        rpaths[copy] = "$ORIGIN"
    for binary, rpath in rpaths.items():
        make_private(binary, {path.name for path in sources}, renames, rpath)
        check_glibc_versions(binary)
    return sources


def add_licences(
    libraries: set[Path], prefix: Path, package: Path, scratch: Path
) -> None:
    """Also those of the libraries that are compiled in from their headers."""
    headers = (
        "CLI/App.hpp boost/tokenizer.hpp httplib.h nlohmann/json.hpp rapidjson/reader.h"
    )
    files = libraries | {prefix / "include" / name for name in headers.split()}
    (texts := scratch / "licenses").mkdir()
    for path in (prefix / "conda-meta").glob("*.json"):
        unpacked = Path(json.loads(path.read_text())["extracted_package_dir"])
        (texts / path.stem).symlink_to(unpacked / "info" / "licenses")
    record_packages(files, prefix, texts, package)
    for path in (package / "conda-meta").iterdir():
        name = json.loads(path.read_text())["name"]
        if not (package / "licenses" / name).is_dir():
            sys.exit(f"found no licence for {name}; delete {prefix} and run this again")


def main(wheel: Path, compiled: Path, prefix: Path, destination: Path) -> None:
    tool = sys.executable, "-m", "wheel"
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        run(*tool, "unpack", "--dest", scratch / "wheel", wheel)
        [root] = (scratch / "wheel").iterdir()
        shutil.copytree(compiled, root, dirs_exist_ok=True)
        package = root / "_posenc_native"
        add_licences(
            bundle_libraries(package, prefix, scratch), prefix, package, scratch
        )

        run(*tool, "pack", "--dest-dir", scratch, root)
        tag = f"manylinux_{GLIBC[0]}_{GLIBC[1]}_{platform.machine()}"
        tags = "--python-tag=cp310", "--abi-tag=abi3", f"--platform-tag={tag}"
        name = run(*tool, "tags", *tags, *scratch.glob("*.whl")).strip()
        destination.mkdir(parents=True, exist_ok=True)
        print(shutil.move(scratch / name, destination / name))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
