"""Correct, in plain Python floats, with one prefix per call and a sampler that inverts the CDF.

Beam search lists every extension, and leaves a width of 1 to greedy decoding. The sampler draws all
its numbers beforehand, and does not call ``filter_logits``.
"""

import bisect
import heapq
import itertools
import math
from collections.abc import Callable

import torch
from torch import Tensor

Model = Callable[[Tensor], Tensor]


def ask(model: Model, prefix: list[int]) -> list[float]:
    return model(torch.LongTensor(prefix).view(1, -1)).flatten().tolist()


def normalised(row: list[float]) -> list[float]:
    peak = max(row)
    log_sum = peak + math.log(sum(math.exp(x - peak) for x in row))
    return [x - log_sum for x in row]


def survivors(row: list[float], top_k: int | None, top_p: float | None) -> dict[int, float]:
    """The probability of each token that stays, from the likeliest down."""
    order = sorted(range(len(row)), key=lambda index: -row[index])[:top_k]
    kept, mass = {}, 0.0
    for index, log_p in zip(order, normalised([row[i] for i in order]), strict=True):
        kept[index] = math.exp(log_p)
        mass += kept[index]
        if top_p is not None and mass >= top_p:
            break
    return kept


def greedy_decode(
    model: Model, prompt: list[int], max_new_tokens: int, eos_id: int | None = None
) -> tuple[list[int], float]:
    new: list[int] = []
    terms = []
    while len(new) < max_new_tokens and eos_id not in new:
        row = normalised(ask(model, prompt + new))
        terms.append(max(row))
        new.append(row.index(terms[-1]))
    return prompt + new, math.fsum(terms)


def beam_search(
    model: Model,
    prompt: list[int],
    beam_width: int,
    max_new_tokens: int,
    eos_id: int | None = None,
    length_penalty: float = 0.0,
) -> list[tuple[list[int], float]]:
    if beam_width == 1 and length_penalty == 0:
        return [greedy_decode(model, prompt, max_new_tokens, eos_id)]
    kept: list[tuple[float, list[int]]] = [(0.0, [])]
    for _ in range(max_new_tokens):
        pool = []
        for cost, new in kept:
            if eos_id in new:
                pool.append((cost, new))
                continue
            for token, log_p in enumerate(normalised(ask(model, prompt + new))):
                if math.isfinite(log_p):
                    pool.append((cost - log_p, [*new, token]))
        kept = heapq.nsmallest(beam_width, pool)
    final = sorted((cost / math.pow(len(new), length_penalty), new) for cost, new in kept)
    return [(prompt + new, -cost) for cost, new in final]


def filter_logits(
    logits: Tensor, temperature: float = 1.0, top_k: int | None = None, top_p: float | None = None
) -> Tensor:
    rows = []
    for row in (logits.double() / temperature).reshape(-1, logits.shape[-1]).tolist():
        kept = survivors(row, top_k, top_p)
        rows.append([x if index in kept else -math.inf for index, x in enumerate(row)])
    return logits.new_tensor(rows).view(logits.shape)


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
    new: list[int] = []
    for uniform in torch.rand(max_new_tokens, generator=generator, dtype=torch.float64).tolist():
        kept = survivors([x / temperature for x in ask(model, prompt + new)], top_k, top_p)
        sums = list(itertools.accumulate(kept.values()))
        new.append(list(kept)[bisect.bisect_left(sums, uniform * sums[-1])])
        if new[-1] == eos_id:
            break
    return prompt + new
