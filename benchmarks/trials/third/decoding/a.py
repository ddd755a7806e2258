# Generated from the handout.
import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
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
    idx = torch.tensor([prompt], dtype=torch.long)  # (1, T)
    lp = 0.0
    for _ in range(max_new_tokens):
        logp = F.log_softmax(model(idx), dim=-1)  # (1, V)
        v, ix = logp.max(dim=-1)
        lp += v.item()
        idx = torch.cat((idx, ix.view(1, 1)), dim=1)
        if ix.item() == eos_id:
            break
    return idx[0].tolist(), lp


def beam_search(
    model: Model,
    prompt: list[int],
    beam_width: int,
    max_new_tokens: int,
    eos_id: int | None = None,
    length_penalty: float = 0.0,
) -> list[Scored]:
    T = len(prompt)
    beams = [(list(prompt), 0.0, False)]
    for _ in range(max_new_tokens):
        cands = [b for b in beams if b[2]]
        live = [b for b in beams if not b[2]]
        if not live:
            break
        x = torch.tensor([b[0] for b in live])  # (B, t)
        x = F.log_softmax(model(x), dim=-1)  # (B, V)
        B, V = x.shape
        vals, ixs = torch.topk(x, min(beam_width, V))
        for i, (seq, s, _) in enumerate(live):
            for v, t in zip(vals[i].tolist(), ixs[i].tolist()):
                if v == float("-inf"):
                    continue
                cands.append((seq + [t], s + v, t == eos_id))
        cands.sort(key=lambda c: c[1], reverse=True)
        beams = cands[:beam_width]
    out = [(seq, s / (len(seq) - T) ** length_penalty) for seq, s, _ in beams]
    out.sort(key=lambda o: -o[1])
    return out


def filter_logits(
    logits: Float[Tensor, "*batch vocab"],
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Float[Tensor, "*batch vocab"]:
    logits = logits / temperature
    if top_k is not None:
        v, _ = torch.topk(logits, min(top_k, logits.size(-1)))
        logits = logits.masked_fill(logits < v[..., [-1]], -float("inf"))
    if top_p is not None and top_p < 1.0:
        s, order = torch.sort(logits, dim=-1, descending=True)
        p = F.softmax(s, dim=-1)
        rm = torch.cumsum(p, dim=-1) >= top_p
        rm[..., 1:] = rm[..., :-1].clone()
        rm[..., 0] = False
        rm = rm.scatter(-1, order, rm)
        logits = logits.masked_fill(rm, -float("inf"))
    return logits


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
    idx = torch.tensor(prompt, dtype=torch.long).view(1, -1)
    for _ in range(max_new_tokens):
        logits = model(idx)
        logits = filter_logits(logits, temperature, top_k, top_p)
        probs = F.softmax(logits, dim=-1)
        idx_next = torch.multinomial(probs, num_samples=1, generator=generator)
        idx = torch.cat((idx, idx_next), dim=1)
        if eos_id is not None and idx_next.item() == eos_id:
            break
    return idx.view(-1).tolist()
