"""Times the audit against forward passes, and watch against a training step."""

import contextlib
import statistics
import time

import torch
import transformers
from posenc.torch import audit, watch

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROUNDS = 7


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main():
    model = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    tokens = torch.randint(1000, (1, 128))
    mask = torch.ones_like(tokens)
    forward = torch.no_grad()(lambda: model(tokens))
    forward()
    ratios = [seconds(lambda: audit(model)) / seconds(forward) for _ in range(ROUNDS)]
    print(
        f"audit: {statistics.median(ratios):.1f} forward passes of 128 tokens "
        f"({min(ratios):.1f} to {max(ratios):.1f})"
    )

    def step():
        model(tokens, attention_mask=mask, labels=tokens).loss.backward()
        model.zero_grad()

    def timed_step(context):
        with context:
            return seconds(step)

    model.train()
    step()
    ratios = [
        timed_step(watch(model)) / timed_step(contextlib.nullcontext())
        for _ in range(3 * ROUNDS)
    ]
    print(
        f"watch: {statistics.median(ratios):.3f} times a training step "
        f"({min(ratios):.3f} to {max(ratios):.3f})"
    )

    # That ratio is mostly noise, so this times the hook alone, on a stack that is idle.
    whole = seconds(step)
    output = model.model(tokens)
    with watch(model):
        model.model.forward = lambda *_, **__: output
        hook = seconds(lambda: [model.model(tokens, mask) for _ in range(1000)]) / 1000
    print(f"watch's own work: {hook / whole:.3%} of a training step")


if __name__ == "__main__":
    main()
