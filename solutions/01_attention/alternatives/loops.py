"""Correct, one row or head at a time, with helpers of its own and a hand-made softmax."""

import math

import torch
from torch import Tensor, nn


def padding_mask(token_ids: Tensor, pad_id: int) -> Tensor:
    return torch.tensor([[[[token != pad_id for token in row]]] for row in token_ids.tolist()])


def causal_mask(length: int) -> Tensor:
    mask = torch.zeros(length, length, dtype=torch.bool)
    for row in range(length):
        mask[row, : row + 1] = True
    return mask


def softmax_over(scores: Tensor, allowed: Tensor) -> Tensor:
    if not allowed.any():
        return scores * 0
    kept = scores[allowed]
    exponentials = (kept - kept.max()).exp()
    return torch.zeros_like(scores).masked_scatter(allowed, exponentials / exponentials.sum())


def scaled_dot_product_attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    scores = (query.unsqueeze(-2) * key.unsqueeze(-3)).sum(-1) * query.size(-1) ** -0.5
    allowed = torch.broadcast_to(torch.tensor(True) if mask is None else mask, scores.shape)
    rows = zip(scores.reshape(-1, key.size(-2)), allowed.reshape(-1, key.size(-2)), strict=True)
    weights = torch.stack([softmax_over(*row) for row in rows]).view(scores.shape)
    return torch.matmul(weights, value), weights


def split_heads(x: Tensor, num_heads: int) -> Tensor:
    return torch.stack(x.chunk(num_heads, dim=2), dim=1)


def merge_heads(x: Tensor) -> Tensor:
    return torch.cat([x[:, head] for head in range(x.size(1))], dim=2)


class MultiHeadAttention(nn.Module):
    def __init__(self, d_model: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            nn.Linear(d_model, d_model) for _ in range(4)
        )

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        if mask is not None:
            mask = mask.expand(len(query), self.num_heads, query.size(1), key.size(1))
        projected = self.q_proj(query), self.k_proj(key), self.v_proj(value)
        outputs, weights = [], []
        for head in range(self.num_heads):
            q, k, v = (x.chunk(self.num_heads, dim=-1)[head] for x in projected)
            found = scaled_dot_product_attention(q, k, v, None if mask is None else mask[:, head])
            outputs.append(found[0])
            weights.append(found[1])
        return self.out_proj(torch.cat(outputs, dim=-1)), torch.stack(weights, dim=1)


def sinusoidal_positions(length: int, d_model: int) -> Tensor:
    def entry(position: int, column: int) -> float:
        wave = math.cos if column % 2 else math.sin
        return wave(position / 10000 ** (column // 2 * 2 / d_model))

    return torch.tensor([[entry(p, c) for c in range(d_model)] for p in range(length)])
