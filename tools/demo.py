"""Shows, on a real server, why a Transformer needs positional encoding."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]

DIM = 512
VOCABULARY = ["the", "cat", "sat", "on", "mat"]
SENTENCES = ["the cat sat on the mat", "the mat sat on the cat"]


@contextmanager
def running_server(bin_dir: Path) -> Iterator[str]:
    """Starts a server on a free port, and yields its address."""
    command = [str(bin_dir / "posenc-server"), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr or ():
                print("  ", line, end="")
                if match := re.search(r"listening on (\S+)", line):
                    yield match[1]
                    return
            raise SystemExit("the server did not start")
        finally:
            server.terminate()


def report(sentences: Matrix) -> bool:
    """Says whether two sentences are the same vectors in another order."""
    first, second = (sorted(row.tobytes() for row in rows) for rows in sentences)
    shared = sum(row in second for row in first)
    moved = np.linalg.norm(sentences[0, 1] - sentences[1, 5])
    verdict = "the same set of vectors" if first == second else "different sets"
    print(f'   The distance from the first "cat" to the second is {moved:.2f}.')
    print(f"   They share {shared} of {len(first)} vectors: {verdict}.")
    return first == second


def main() -> None:
    bin_dir = Path(sys.argv[1]).resolve()
    print("1. Start a server.\n")
    with running_server(bin_dir) as address, tempfile.TemporaryDirectory() as folder:

        def posenc(*arguments: str) -> Matrix:
            words = [*arguments, "--server", address, "-o", "out.npy"]
            print("   $ posenc", *words)
            subprocess.run([str(bin_dir / "posenc"), *words], cwd=folder, check=True)
            result: Matrix = np.load(Path(folder) / "out.npy")
            return result

        print("\n2. Fetch the paper's table.\n")
        table = posenc("table", "--dim", str(DIM), "--length", "50")
        print(f"   {table.dtype} {list(table.shape)}")
        for position in (0, 1, 2, 49):
            values = " ".join(f"{value:9.6f}" for value in table[position, :6])
            print(f"   position {position:2}: {values} ...")

        print(f'\n3. Embed "{SENTENCES[0]}" and "{SENTENCES[1]}".\n')
        random = np.random.default_rng(0)
        vectors = random.normal(0, DIM**-0.5, (len(VOCABULARY), DIM))
        ids = [[VOCABULARY.index(word) for word in text.split()] for text in SENTENCES]
        embeddings = vectors[np.array(ids)].astype(np.float32)
        same_before = report(embeddings)
        print("   Attention sees only the set, so it cannot tell who sat on what.")

        print("\n4. Encode them with their positions.\n")
        np.save(Path(folder) / "sentences.npy", embeddings)
        same_after = report(posenc("encode", "sentences.npy", "--scale", "sqrt"))

    if not same_before or same_after:
        raise SystemExit("that is not what should have happened")


if __name__ == "__main__":
    main()
