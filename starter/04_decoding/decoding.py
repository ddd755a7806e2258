"""Decoding: greedy search, beam search and sampling.

Throughout this file:

- ``model(prefixes)`` takes ``torch.long`` ids ``[n, length]``, for any ``n`` of at least 1, and
  returns the **logits** of each row's next token, ``[n, vocab]``. It needs the whole text so far,
  prompt included. A logit of ``-inf`` means probability 0; every row has a finite one.
- A prompt is a non-empty ``list[int]``, and ``max_new_tokens`` is at least 1.
- Returned tokens are a ``list[int]`` that includes the prompt and any end token.
- Scores and lengths cover the new tokens alone, the end token included. Logarithms are natural. A
  score may be a Python float or a 0-d tensor (one number, with no axes).
- Only a *generated* ``eos_id`` ends a sequence. Any id may be the end token; ``None`` means none.
- An exact tie may be settled either way.
- A function never modifies its arguments. Tensor results follow their inputs' dtype and device.
- The ``transformers`` library is off limits.
"""

import math
from collections.abc import Callable

import torch
from jaxtyping import Float, Int
from torch import Tensor

Model = Callable[[Tensor], Tensor]
Scored = tuple[list[int], float]


def tiny_model(prefixes: Int[Tensor, "n length"]) -> Float[Tensor, "n vocab"]:
    """The model of the examples. It looks at the last token alone."""
    chances = [
        [0.00, 1.0, 0.0, 0.00],  # after 0, the end token
        [0.10, 0.0, 0.5, 0.40],  # after 1, "go"
        [0.25, 0.0, 0.4, 0.35],  # after 2, "far"
        [0.90, 0.0, 0.1, 0.00],  # after 3, "home"
    ]
    return torch.tensor(chances).log()[prefixes[:, -1]] + 2  # logits need not be normalised


def greedy_decode(
    model: Model, prompt: list[int], max_new_tokens: int, eos_id: int | None = None
) -> Scored:
    """Append the likeliest next token, until it is ``eos_id`` or ``max_new_tokens`` are new.

    Returns ``(tokens, log_prob)``: the sequence, and the summed log-probability of its new tokens.
    A sequence may be so long that its probability itself would round to 0.

    >>> tokens, log_prob = greedy_decode(tiny_model, [1], max_new_tokens=3, eos_id=0)
    >>> tokens, round(math.exp(log_prob), 3)  # 0.5 * 0.4 * 0.4
    ([1, 2, 2, 2], 0.08)
    >>> greedy_decode(tiny_model, [1, 3], max_new_tokens=3, eos_id=0)[0]
    [1, 3, 0]
    """
    raise NotImplementedError


def beam_search(
    model: Model,
    prompt: list[int],
    beam_width: int,
    max_new_tokens: int,
    eos_id: int | None = None,
    length_penalty: float = 0.0,
) -> list[Scored]:
    """Follow the ``beam_width`` likeliest sequences. Returns ``(tokens, score)`` pairs, best first.

    The prompt is the only beam at first. A beam is finished once it has generated ``eos_id``.

    1. At each step the candidates are every one-token extension of every unfinished beam, and
       every finished beam unchanged.
    2. Drop the candidates of probability 0. The ``beam_width`` best of the rest, by summed
       log-probability, are the new beams. A finished beam competes like any other.
    3. Stop when all the beams have finished, or after ``max_new_tokens`` steps.
    4. Only then score each beam, finished or not, as ``sum / new_tokens ** length_penalty``, and
       sort by that score. The penalty may be any number.

    ``beam_width`` is at least 1 and may exceed the size of the vocabulary, so there may be fewer
    beams than that. Only a logit of ``-inf`` gives probability 0: a token or a sequence whose
    probability is merely too small for a float still takes part.

    >>> beams = beam_search(tiny_model, [1], beam_width=2, max_new_tokens=3, eos_id=0)
    >>> [(tokens, round(math.exp(score), 3)) for tokens, score in beams]
    [([1, 3, 0], 0.36), ([1, 2, 2, 2], 0.08)]
    >>> beams = beam_search(tiny_model, [1], 2, 3, eos_id=0, length_penalty=1.0)
    >>> [round(float(score), 2) for _, score in beams]  # log(0.36) / 2 and log(0.08) / 3
    [-0.51, -0.84]
    """
    raise NotImplementedError


def filter_logits(
    logits: Float[Tensor, "*batch vocab"],
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Float[Tensor, "*batch vocab"]:
    """The logits divided by the temperature, each in its place, with removed tokens at ``-inf``.

    There may be any number of leading dimensions, or none. In each row, in this order:

    1. Divide by ``temperature``, which is positive.
    2. Keep the ``top_k`` likeliest tokens. ``top_k`` is at least 1, and may exceed their number.
    3. Scale the probabilities of those tokens so that they sum to 1 again. Keep the fewest of the
       likeliest whose probabilities add up to ``top_p`` or more. It is above 0 and at most 1.

    ``None`` skips a step. A logit that is already ``-inf`` stays so. Tokens that tie with the last
    one kept may stay or go, and a sum within rounding of ``top_p`` may count as reaching it or not.

    >>> filter_logits(torch.tensor([2.0, 6.0, 4.0]), temperature=2.0, top_k=2)
    tensor([-inf, 3., 2.])
    >>> logits = torch.tensor([0.1, 0.5, 0.15, 0.25]).log()
    >>> filter_logits(logits, top_p=0.6).exp()  # 0.5 falls short of 0.6, and 0.75 reaches it
    tensor([0.0000, 0.5000, 0.0000, 0.2500])
    >>> filter_logits(logits, top_k=2, top_p=0.6).exp()  # 0.5 is two thirds of what top-k leaves
    tensor([0.0000, 0.5000, 0.0000, 0.0000])
    """
    raise NotImplementedError


def sample_decode(
    model: Model,
    prompt: list[int],
    max_new_tokens: int,
    generator: torch.Generator,
    eos_id: int | None = None,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> list[int]:
    """Append a random next token, until it is ``eos_id`` or ``max_new_tokens`` are new.

    Each token is a fresh draw from the softmax of ``filter_logits``, independent of the draws of
    other steps and other calls. All randomness comes from ``generator``: the same seed repeats the
    tokens, and a generator that is used again goes on to new ones. Any way of drawing will do, if
    it gives each token its probability.

    >>> generator = torch.Generator().manual_seed(0)
    >>> sample_decode(tiny_model, [1], 3, generator, top_k=1)  # one token is left at each step
    [1, 2, 2, 2]
    >>> draws = [sample_decode(tiny_model, [1], 1, generator, top_p=0.8)[-1] for _ in range(50)]
    >>> sorted(set(draws))  # with chances of 5/9 and 4/9
    [2, 3]
    """
    raise NotImplementedError
