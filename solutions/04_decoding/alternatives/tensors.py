"""Correct, with padded batches, 0-d tensors as scores, thresholds and the Gumbel-max trick.

Finished beams go through the model too, tokens that tie at a cut all stay, and other ties go to the
higher id.
"""

from collections.abc import Callable

import torch
from torch import Tensor

Model = Callable[[Tensor], Tensor]


def greedy_decode(
    model: Model, prompt: list[int], max_new_tokens: int, eos_id: int | None = None
) -> tuple[list[int], Tensor]:
    ids, chosen = torch.tensor(prompt).unsqueeze(0), []
    while ids.size(1) < len(prompt) + max_new_tokens:
        logits = model(ids)
        value, from_the_end = logits.flip(-1).max(-1)
        chosen.append(value - logits.logsumexp(-1))
        ids = torch.cat([ids, logits.size(-1) - 1 - from_the_end[None]], dim=1)
        if eos_id is not None and ids[0, -1] == eos_id:
            break
    return ids[0].tolist(), torch.cat(chosen).sum()


@torch.no_grad()
def beam_search(
    model: Model,
    prompt: list[int],
    beam_width: int,
    max_new_tokens: int,
    eos_id: int | None = None,
    length_penalty: float = 0.0,
) -> list[tuple[list[int], Tensor]]:
    ids = torch.tensor(prompt).repeat(beam_width, 1)
    sums = torch.full((beam_width,), -torch.inf)
    sums[0] = 0
    lengths, done = torch.zeros(beam_width, dtype=torch.long), torch.zeros(beam_width).bool()
    for _ in range(max_new_tokens):
        step = model(ids)
        step -= step.logsumexp(-1, keepdim=True)
        step[done] = -torch.inf
        step[done, 0] = 0
        sums, flat = (sums[:, None] + step).flatten().topk(beam_width)
        parents, chosen = flat // step.size(1), flat % step.size(1)
        ids = torch.cat([ids[parents], chosen[:, None]], dim=1)
        lengths, done = lengths[parents] + ~done[parents], done[parents]
        if eos_id is not None:
            done = done | (chosen == eos_id)
    scores = sums * lengths.float().pow(-length_penalty)
    return [
        (ids[row, : len(prompt) + lengths[row]].tolist(), scores[row])
        for row in scores.argsort(descending=True)
        if scores[row].isfinite()
    ]


def filter_logits(
    logits: Tensor, temperature: float = 1.0, top_k: int | None = None, top_p: float | None = None
) -> Tensor:
    x = logits if temperature == 1 else logits * (1 / temperature)
    if top_k is not None and top_k < x.size(-1):
        x = torch.where(x < x.topk(top_k).values[..., -1:], -torch.inf, x)
    if top_p is not None:
        falling = x.sort(descending=True).values
        short = (falling.log_softmax(-1).exp().cumsum(-1) < top_p).sum(-1, keepdim=True)
        x = torch.where(x < falling.gather(-1, short.clamp(max=x.size(-1) - 1)), -torch.inf, x)
    return x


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
    ids = torch.tensor([prompt])
    for _ in range(max_new_tokens):
        kept = filter_logits(model(ids), temperature=temperature, top_k=top_k, top_p=top_p)
        uniform = torch.rand(kept.shape, generator=generator, dtype=torch.float64)
        winner = (kept - (-uniform.log()).log()).argmax(-1, keepdim=True)
        ids = torch.cat([ids, winner], dim=1)
        if winner.item() == eos_id:
            break
    return ids[0].tolist()
