# Generated from the handout.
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


def greedy_decode(
    model: Model, prompt: list[int], max_new_tokens: int, eos_id: int | None = None
) -> Scored:
    new, lp = [], 0.0
    while len(new) < max_new_tokens and eos_id not in new:
        v, i = model(torch.tensor([prompt + new]))[0].log_softmax(-1).max(-1)
        new, lp = new + [int(i)], lp + float(v)
    return prompt + new, lp


def beam_search(
    model: Model,
    prompt: list[int],
    beam_width: int,
    max_new_tokens: int,
    eos_id: int | None = None,
    length_penalty: float = 0.0,
) -> list[Scored]:
    beams = [([], 0.0)]
    for _ in range(max_new_tokens):
        done, live = [b for b in beams if eos_id in b[0]], [b for b in beams if eos_id not in b[0]]
        if not live:
            break
        lps = model(torch.tensor([prompt + y for y, _ in live])).double().log_softmax(-1)
        vals, idx = lps.topk(min(beam_width, lps.size(-1)))
        cands = [(y + [t], s + v) for (y, s), vs, ts in zip(live, vals.tolist(), idx.tolist()) for v, t in zip(vs, ts)]
        beams = sorted((c for c in done + cands if c[1] > -math.inf), key=lambda c: -c[1])[:beam_width]
    return sorted(((prompt + y, s / len(y) ** length_penalty) for y, s in beams), key=lambda b: -b[1])


def filter_logits(
    logits: Float[Tensor, "*batch vocab"],
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Float[Tensor, "*batch vocab"]:
    z, order = (logits / temperature).sort(-1, descending=True)
    if top_k is not None:
        z[..., top_k:] = -math.inf
    if top_p is not None and top_p < 1:
        p = z.softmax(-1)
        z = z.masked_fill(p.cumsum(-1) - p >= top_p, -math.inf)
    return z.gather(-1, order.argsort(-1))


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
    out = prompt[:]
    for _ in range(max_new_tokens):
        probs = filter_logits(model(torch.tensor([out]))[0], temperature, top_k, top_p).softmax(-1)
        out += probs.multinomial(1, generator=generator).tolist()
        if out[-1] == eos_id:
            break
    return out
