"""Generated from the handout alone."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

IGNORE = -100

# What an online softmax keeps of each query's keys so far: (highest, total, weighted).
Summary = tuple[
    Float[Tensor, "... queries 1"],
    Float[Tensor, "... queries 1"],
    Float[Tensor, "... queries d_value"],
]


def cross_entropy(
    logits: Float[Tensor, "... vocab"], targets: Int[Tensor, "..."]
) -> Float[Tensor, ""]:
    valid = targets != IGNORE
    z = logits[valid]
    y = targets[valid]
    z = z - z.max(dim=-1, keepdim=True).values.detach()
    log_norm = z.exp().sum(dim=-1).log()
    correct = z.gather(1, y[:, None])[:, 0]
    return (log_norm - correct).sum() / max(len(y), 1)


class AdamW(torch.optim.Optimizer):
    def __init__(
        self,
        params: Iterable[Tensor] | Iterable[dict[str, Any]],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, defaults)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        with torch.no_grad():
            for group in self.param_groups:
                b1, b2 = group["betas"]
                lr = group["lr"]
                for p in group["params"]:
                    if p.grad is None:
                        continue
                    st = self.state[p]
                    if not st:
                        st["t"] = 0
                        st["m"] = torch.zeros_like(p)
                        st["v"] = torch.zeros_like(p)
                    st["t"] += 1
                    st["m"] = b1 * st["m"] + (1 - b1) * p.grad
                    st["v"] = b2 * st["v"] + (1 - b2) * p.grad**2
                    m_hat = st["m"] / (1 - b1 ** st["t"])
                    v_hat = st["v"] / (1 - b2 ** st["t"])
                    p *= 1 - lr * group["weight_decay"]
                    p -= lr * m_hat / (v_hat.sqrt() + group["eps"])
        return loss


def parameter_groups(model: nn.Module, weight_decay: float) -> list[dict[str, Any]]:
    trainable = [w for w in model.parameters() if w.requires_grad]
    matrices = [w for w in trainable if w.ndim >= 2]
    others = [w for w in trainable if w.ndim < 2]
    return [
        {"params": matrices, "weight_decay": weight_decay},
        {"params": others, "weight_decay": 0.0},
    ]


def scheduled_rate(
    step: int, peak: float, warmup_steps: int, total_steps: int, floor: float = 0.0
) -> float:
    if step < warmup_steps:
        return peak * step / warmup_steps
    if step >= total_steps:
        return floor
    progress = (step - warmup_steps) / (total_steps - warmup_steps)
    return floor + (peak - floor) * (1 + math.cos(math.pi * progress)) / 2


def clip_gradients(parameters: Iterable[Tensor], max_norm: float) -> float:
    grads = [q.grad for q in parameters if q.grad is not None]
    squares = 0.0
    for g in grads:
        squares += g.pow(2).sum().item()
    norm = math.sqrt(squares)
    if norm > max_norm:
        for g in grads:
            g.mul_(max_norm / norm)
    return norm


def accumulate_gradients(
    model: nn.Module,
    micro_batches: Sequence[tuple[Int[Tensor, "rows length"], Int[Tensor, "rows length"]]],
) -> float:
    model.zero_grad()
    n_all = sum(int((t != IGNORE).sum()) for _, t in micro_batches)
    running = 0.0
    for inp, tgt in micro_batches:
        n_here = int((tgt != IGNORE).sum())
        part = cross_entropy(model(inp), tgt) * n_here / n_all
        part.backward()
        running += part.item()
    return running


def add_tile(
    summary: Summary,
    scores: Float[Tensor, "... queries keys"],
    values: Float[Tensor, "... keys d_value"],
) -> Summary:
    old_max, old_total, old_weighted = summary
    new_max = torch.maximum(old_max, scores.amax(dim=-1, keepdim=True))
    ref = new_max.masked_fill(new_max == -math.inf, 0.0)
    shrink = torch.exp(old_max - ref)
    e = torch.exp(scores - ref)
    new_total = old_total * shrink + e.sum(dim=-1, keepdim=True)
    new_weighted = old_weighted * shrink + e @ values
    return new_max, new_total, new_weighted


def tiled_attention(
    query: Float[Tensor, "... queries d_key"],
    key: Float[Tensor, "... keys d_key"],
    value: Float[Tensor, "... keys d_value"],
    tile: int,
    causal: bool = False,
) -> Float[Tensor, "... queries d_value"]:
    n_q, n_k = query.shape[-2], key.shape[-2]
    pieces = []
    for i in range(0, n_q, tile):
        qs = query[..., i : i + tile, :]
        lead = qs.shape[:-1]
        acc = (
            qs.new_full((*lead, 1), -math.inf),
            qs.new_zeros((*lead, 1)),
            qs.new_zeros((*lead, value.shape[-1])),
        )
        for j in range(0, n_k, tile):
            ks = key[..., j : j + tile, :]
            block = qs @ ks.transpose(-1, -2) / math.sqrt(query.shape[-1])
            if causal:
                rows = i + torch.arange(qs.shape[-2], device=qs.device)
                cols = j + torch.arange(ks.shape[-2], device=qs.device)
                block = block.masked_fill(cols[None, :] > rows[:, None], -math.inf)
            acc = add_tile(acc, block, value[..., j : j + tile, :])
        pieces.append(acc[2] / acc[1])
    return torch.cat(pieces, dim=-2)
