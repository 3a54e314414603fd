"""Joins each folder's sources into one unit for clang-tidy, and lists the units.

Most of clang-tidy's time goes into the headers of gRPC and Protocol Buffers, so
reading them once for each folder is several times quicker than once for each file.
The price is that a folder's private names must differ.
"""

import json
import shlex
import sys
from collections import defaultdict
from pathlib import Path


def flags_of(command: str) -> tuple[str, ...]:
    """The command without the part that names its output and its source."""
    words = shlex.split(command)
    return tuple(words[: words.index("-o")])


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    out = build / "lint"
    out.mkdir(exist_ok=True)

    groups: dict[tuple[Path, tuple[str, ...]], list[Path]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.is_relative_to(build / "generated"):
            continue
        # A Highway kernel includes itself once for each target, so it stands alone.
        alone = "HWY_TARGET_INCLUDE" in source.read_text()
        key = source if alone else source.parent
        groups[key, flags_of(entry["command"])].append(source)

    commands = []
    # The largest go first, so that no processor is left with one at the end.
    ordered = sorted(groups.items(), key=lambda group: -len(group[1]))
    for number, ((folder, flags), sources) in enumerate(ordered):
        unit = sources[0]
        if len(sources) > 1:
            unit = out / f"{folder.name}_{number}.cc"
            unit.write_text("".join(f'#include "{source}"\n' for source in sources))
        arguments = [*flags, "-c", str(unit)]
        commands.append(
            {"directory": str(build), "file": str(unit), "arguments": arguments}
        )
        print(unit)
    (out / "compile_commands.json").write_text(json.dumps(commands))


if __name__ == "__main__":
    main()
