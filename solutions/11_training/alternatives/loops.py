"""A beginner's way: one position, row or query at a time, and plain Python numbers."""

import math
from typing import Any

import torch
from torch import Tensor

IGNORE = -100


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    total, count = logits.sum() * 0, 0
    for row, target in zip(logits.reshape(-1, logits.shape[-1]), targets.reshape(-1), strict=True):
        if target.item() == IGNORE:
            continue
        row = row - row.max().item()
        total = total + torch.log(torch.sum(torch.exp(row))) - row[target]
        count += 1
    return total / count if count else total


class AdamW(torch.optim.Optimizer):
    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: Any = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(
            params, {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        )

    def step(self, closure: Any = None) -> Any:
        result = torch.enable_grad()(closure)() if closure else None
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    weight.data = self.updated(weight.data, weight.grad, self.state[weight], group)
        return result

    def updated(self, old: Tensor, g: Tensor, memory: dict, group: dict) -> Tensor:
        beta1, beta2 = group["betas"]
        n = memory["updates"] = memory.get("updates", 0) + 1
        m = memory["first"] = beta1 * memory.get("first", 0) + (1 - beta1) * g
        v = memory["second"] = beta2 * memory.get("second", 0) + (1 - beta2) * g * g
        direction = m / (1 - beta1**n) / ((v / (1 - beta2**n)) ** 0.5 + group["eps"])
        return old - group["lr"] * (direction + group["weight_decay"] * old)


def parameter_groups(model: torch.nn.Module, weight_decay: float) -> list[dict]:
    decay, no_decay = [], []
    for module in model.modules():
        for weight in module.parameters(recurse=False):
            if not weight.requires_grad or any(weight is seen for seen in decay + no_decay):
                continue
            (decay if len(weight.shape) > 1 else no_decay).append(weight)
    return [
        {"params": decay, "weight_decay": weight_decay},
        {"params": no_decay, "weight_decay": 0.0},
    ]


def scheduled_rate(
    step: int, peak: float, warmup_steps: int, total_steps: int, floor: float = 0.0
) -> Any:
    if step >= total_steps:
        return floor
    if step >= warmup_steps:
        angle = math.radians(90 * (step - warmup_steps) / (total_steps - warmup_steps))
        return peak * math.cos(angle) ** 2 + floor * math.sin(angle) ** 2
    return step * (peak / warmup_steps) if step else 0


def clip_gradients(parameters: Any, max_norm: float) -> Any:
    parameters, numbers = list(parameters), []
    for weight in parameters:
        if weight.grad is not None:
            numbers += weight.grad.flatten().tolist()
    norm = math.hypot(*numbers)
    for weight in parameters:
        if weight.grad is not None and norm >= max_norm:
            weight.grad = weight.grad / norm * max_norm
    return norm


def accumulate_gradients(model: torch.nn.Module, micro_batches: list) -> Any:
    for weight in model.parameters():
        weight.grad = None
    rows = []
    for inputs, targets in micro_batches:
        for n in range(len(inputs)):
            count = sum(target != IGNORE for target in targets[n].tolist())
            if count > 0:
                rows.append((inputs[n : n + 1], targets[n : n + 1], count))
    tokens, total = sum(row[2] for row in rows), 0
    for inputs, targets, count in rows:
        loss = cross_entropy(model(inputs), targets)
        (loss * (count / tokens)).backward()
        total += loss.item() * count
    return total / tokens


def add_tile(summary: tuple, scores: Tensor, values: Tensor) -> Any:
    highest, total, weighted = summary
    for n in range(scores.shape[-1]):
        score = scores[..., n : n + 1]
        higher = torch.where(score > highest, score, highest)
        old = torch.where(highest == -math.inf, 0, torch.exp(highest - higher))
        new = torch.where(score == -math.inf, 0, torch.exp(score - higher))
        highest, total = higher, total * old + new
        weighted = weighted * old + new * values[..., n : n + 1, :]
    return [highest, total, weighted]


def tiled_attention(
    query: Tensor, key: Tensor, value: Tensor, tile: int, causal: bool = False
) -> Tensor:
    """Two passes over the keys: one finds the highest score, and the other adds up."""
    if query.dim() > 2:
        heads = zip(query, key, value, strict=True)
        return torch.stack([tiled_attention(q, k, v, tile, causal) for q, k, v in heads])

    def scores_of(first: int, start: int) -> Tensor:
        scores = query[first : first + tile] @ key[start : start + tile].T / key.shape[1] ** 0.5
        if causal:
            for row in range(len(scores)):
                scores[row, max(first + row + 1 - start, 0) :] = -math.inf
        return scores

    result = []
    for first in range(0, len(query), tile):
        starts = range(0, len(key), tile)
        highest = torch.stack([scores_of(first, start).max(1).values for start in starts]).amax(0)
        total = weighted = 0
        for start in starts:
            weights = torch.exp(scores_of(first, start) - highest[:, None])
            total += weights.sum(1)
            weighted += weights @ value[start : start + tile]
        result += list(weighted / total[:, None])
    return torch.stack(result)
