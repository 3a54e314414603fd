"""Trains one model with one encoding, and measures it."""

import dataclasses
import statistics
import time

import posenc
import position_encodings
import task
import torch
from model import DIM, Encoding, Transformer
from torch import Tensor, nn

LENGTH = 32
BATCH = 16
JITTER = 0.5
LEARNING_RATE = 0.01
TEST_STRINGS = 256
# Each is a length, and whether positions are noisy.
TESTS = {
    "1x": (LENGTH, False),
    "2x": (2 * LENGTH, False),
    "4x": (4 * LENGTH, False),
    "noisy": (LENGTH, True),
}


@dataclasses.dataclass(frozen=True)
class Result:
    encoding: str
    trained_with_jitter: bool
    seed: int
    accuracy: dict[str, dict[str, float]]  # By test, and then by question.
    parameters: int
    table_bytes: int
    saved_bytes: int
    step_seconds: float


class Trial:
    """Trials of one seed start from the same weights, and see the same strings."""

    def __init__(
        self, client: posenc.Client, name: str, jitter: bool, seed: int
    ) -> None:
        self._client, self._name, self._jitter, self._seed = client, name, jitter, seed
        torch.manual_seed(seed)
        self._model = Transformer()
        self._learned = None
        if name == "Learned":
            table = f"seed-{seed}-jitter-{jitter}".lower()
            # As large as the token embeddings, which nn.Embedding draws alike.
            client.store.create(table, LENGTH, DIM, seed=seed, stddev=1)
            self._learned = position_encodings.Learned(client, table)

    def run(self, steps: int) -> Result:
        encoding = self._encoding(LENGTH, self._jitter)
        parameters = [*self._model.parameters(), *encoding.parameters()]
        step_seconds = self._train(encoding, parameters, steps)
        tables = [m.table for m in encoding.children() if hasattr(m, "table")]
        return Result(
            self._name,
            self._jitter,
            self._seed,
            {name: self._test(*test) for name, test in TESTS.items()},
            sum(parameter.numel() for parameter in parameters),
            sum(_size(table) for table in [*tables, *encoding.parameters()]),
            self._saved_bytes(encoding),
            step_seconds,
        )

    def _encoding(self, length: int, noisy: bool) -> Encoding:
        if self._name in position_encodings.FIXED:
            steps = position_encodings.STEPS if noisy else 1
            return position_encodings.FIXED[self._name](self._client, length, steps)
        if self._learned is None:
            return Encoding()
        if length == LENGTH:
            return self._learned
        # It has no rows past its length, so the store stretches it.
        trained = self._learned.add.publish()
        self._client.store.resize("stretched", length, from_name=trained.name)
        return position_encodings.Learned(self._client, "stretched")

    def _noisy_positions(self, strings: int, seed: int) -> Tensor:
        noise = posenc.PositionNoise(seed, jitter=JITTER)
        mask = torch.ones(strings, LENGTH, dtype=torch.int32)
        positions: Tensor = self._client.build_positions(mask, noise=noise).ids
        return positions.clamp(0, LENGTH - 1).float()

    def _loss(
        self, encoding: Encoding, positions: Tensor | None, random: torch.Generator
    ) -> Tensor:
        tokens, answers = task.sample(BATCH, LENGTH, random)
        logits = self._model(tokens, encoding, positions)
        return nn.functional.cross_entropy(logits.flatten(0, 2), answers.flatten())

    def _train(
        self, encoding: Encoding, parameters: list[nn.Parameter], steps: int
    ) -> float:
        """Returns the median CPU time of a step."""
        optimizer = torch.optim.AdamW(parameters, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, LEARNING_RATE, total_steps=steps, pct_start=0.1
        )
        random = torch.Generator().manual_seed(2 * self._seed)
        batches: list[Tensor | None] = [None] * steps
        if self._jitter:
            noisy = self._noisy_positions(steps * BATCH, 2 * self._seed)
            batches = list(noisy.chunk(steps))
        seconds = []
        for positions in batches:
            start = time.thread_time()
            optimizer.zero_grad()
            torch.autograd.backward(self._loss(encoding, positions, random))
            optimizer.step()
            schedule.step()
            seconds.append(time.thread_time() - start)
        return statistics.median(seconds)

    def _test(self, length: int, noisy: bool) -> dict[str, float]:
        seed = 2 * self._seed + 1
        random = torch.Generator().manual_seed(seed)
        tokens, answers = task.sample(TEST_STRINGS, length, random)
        positions = self._noisy_positions(TEST_STRINGS, seed) if noisy else None
        encoding = self._encoding(length, noisy)
        with torch.no_grad():
            guesses = self._model(tokens, encoding, positions).argmax(-1)
        right = (guesses == answers).sum((0, 1))
        asked = (answers != task.NO_ANSWER).sum((0, 1))
        return dict(zip(task.QUESTIONS, (right / asked).tolist(), strict=True))

    def _saved_bytes(self, encoding: Encoding) -> int:
        """The memory of all the tensors that one step keeps for its backward pass."""
        storages = {}

        def note(tensor: Tensor) -> Tensor:
            storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
            return tensor

        positions = self._noisy_positions(BATCH, 0) if self._jitter else None
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            self._loss(encoding, positions, torch.Generator())
        return sum(storage.nbytes() for storage in storages.values())


def _size(tensor: object) -> int:
    assert isinstance(tensor, Tensor)
    return tensor.nbytes
