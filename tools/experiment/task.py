"""The task: two questions at each token of a random string, both about order."""

import torch
from torch import Tensor

SYMBOLS = 16
VOWELS = 4  # The first few symbols.
LAG = 3
QUESTIONS = {"offset": f"The token {LAG} places back", "recency": "The latest vowel"}
# Where a question has no answer yet. `cross_entropy` ignores this target.
NO_ANSWER = -100


def answers(tokens: Tensor) -> Tensor:
    """Maps tokens [batch, seq] to the answers [batch, seq, question].

    Only earlier tokens count, so the token itself tells nothing.
    """
    places = torch.arange(tokens.shape[1]).expand_as(tokens)
    latest_vowel = torch.where(tokens < VOWELS, places, -1).cummax(1).values.roll(1, 1)
    latest_vowel[:, 0] = -1
    sources = torch.stack([places - LAG, latest_vowel], -1)
    found = tokens.gather(1, sources.clamp(min=0).flatten(1)).view_as(sources)
    return torch.where(sources >= 0, found, NO_ANSWER)


def sample(batch: int, length: int, random: torch.Generator) -> tuple[Tensor, Tensor]:
    """Returns new strings and their answers."""
    tokens = torch.randint(SYMBOLS, (batch, length), generator=random)
    return tokens, answers(tokens)
