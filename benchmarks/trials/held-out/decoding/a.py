"""Generated from the handout alone."""

import math
from collections.abc import Callable

import torch
from jaxtyping import Float, Int
from torch import Tensor

Model = Callable[[Tensor], Tensor]
Scored = tuple[list[int], float]


def tiny_model(prefixes: Int[Tensor, "n length"]) -> Float[Tensor, "n vocab"]:
    chances = [
        [0.00, 1.0, 0.0, 0.00],  # after 0, the end token
        [0.10, 0.0, 0.5, 0.40],  # after 1, "go"
        [0.25, 0.0, 0.4, 0.35],  # after 2, "far"
        [0.90, 0.0, 0.1, 0.00],  # after 3, "home"
    ]
    return torch.tensor(chances).log()[prefixes[:, -1]] + 2  # logits need not be normalised


def next_logits(model, seq):
    return model(torch.tensor([seq], dtype=torch.long))[0]


def greedy_decode(
    model: Model, prompt: list[int], max_new_tokens: int, eos_id: int | None = None
) -> Scored:
    seq = list(prompt)
    total = 0.0
    for _ in range(max_new_tokens):
        logp = torch.log_softmax(next_logits(model, seq), dim=-1)
        best = int(logp.argmax())
        total += logp[best].item()
        seq.append(best)
        if best == eos_id:
            break
    return seq, total


def beam_search(
    model: Model,
    prompt: list[int],
    beam_width: int,
    max_new_tokens: int,
    eos_id: int | None = None,
    length_penalty: float = 0.0,
) -> list[Scored]:
    def is_done(toks):
        return len(toks) > len(prompt) and toks[-1] == eos_id

    def extend(toks, score):
        lps = next_logits(model, toks).log_softmax(-1).tolist()
        return [(toks + [t], score + lp) for t, lp in enumerate(lps) if lp != -math.inf]

    def final_score(toks, score):
        n_new = len(toks) - len(prompt)
        return score / n_new**length_penalty

    beams = [(list(prompt), 0.0)]
    for step in range(max_new_tokens):
        pool = []
        for toks, score in beams:
            if is_done(toks):
                pool.append((toks, score))
            else:
                pool.extend(extend(toks, score))
        pool.sort(key=lambda c: c[1], reverse=True)
        beams = pool[:beam_width]
        if all(is_done(b[0]) for b in beams):
            break
    ranked = [(toks, final_score(toks, score)) for toks, score in beams]
    return sorted(ranked, key=lambda c: -c[1])


def keep_top_k(z, k):
    k = min(k, z.shape[-1])
    cutoff = z.topk(k, dim=-1).values[..., -1:]
    return z.masked_fill(z < cutoff, -math.inf)


def keep_top_p(z, p):
    ordered, order = z.sort(dim=-1, descending=True)
    probs = ordered.softmax(dim=-1)
    before = probs.cumsum(dim=-1) - probs
    drop = before >= p
    drop = drop.scatter(-1, order, drop)
    return z.masked_fill(drop, -math.inf)


def filter_logits(
    logits: Float[Tensor, "*batch vocab"],
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Float[Tensor, "*batch vocab"]:
    out = logits / temperature
    if top_k is not None:
        out = keep_top_k(out, top_k)
    if top_p is not None:
        out = keep_top_p(out, top_p)
    return out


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
    text = prompt[:]
    while len(text) - len(prompt) < max_new_tokens:
        filtered = filter_logits(next_logits(model, text), temperature, top_k, top_p)
        drawn = torch.multinomial(filtered.softmax(-1), 1, generator=generator).item()
        text.append(drawn)
        if drawn == eos_id:
            break
    return text
