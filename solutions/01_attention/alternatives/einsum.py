"""Correct, with einsum, float64 inside, a fill of -1e9 and a layer that does everything itself."""

import math

import torch
from torch import Tensor, nn


def padding_mask(token_ids: Tensor, pad_id: int) -> Tensor:
    return ~token_ids.eq(pad_id).view(len(token_ids), 1, 1, -1)


def causal_mask(length: int) -> Tensor:
    steps = torch.arange(length)
    return steps.unsqueeze(0) <= steps.unsqueeze(1)


def scaled_dot_product_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    scores = torch.einsum("...qd,...kd->...qk", q.double(), k.double()) / q.shape[-1] ** 0.5
    if mask is None:
        attention = torch.softmax(scores, -1)
    else:
        attention = torch.softmax(torch.where(mask, scores, -1e9), -1) * mask
    mixed = torch.einsum("...qk,...kd->...qd", attention, v.double())
    return mixed.to(q.dtype), attention.to(q.dtype)


def split_heads(x: Tensor, num_heads: int) -> Tensor:
    return x.unflatten(-1, (num_heads, -1)).permute(0, 2, 1, 3).contiguous()


def merge_heads(x: Tensor) -> Tensor:
    return torch.einsum("bhld->blhd", x).flatten(2)


class MultiHeadAttention(nn.Module):
    def __init__(self, d_model: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.register_buffer("scale", torch.tensor(math.sqrt(d_model // num_heads)))
        self.out_proj = nn.Linear(d_model, d_model)
        self.v_proj = nn.Linear(d_model, d_model)
        self.k_proj = nn.Linear(d_model, d_model)
        self.q_proj = nn.Linear(d_model, d_model)

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
    ) -> list[Tensor]:
        projected = self.q_proj(query), self.k_proj(key), self.v_proj(value)
        q, k, v = (x.unflatten(-1, (self.num_heads, -1)) for x in projected)
        scores = torch.einsum("bqhd,bkhd->bhqk", q, k) / self.get_buffer("scale")
        if mask is not None:
            scores = scores.masked_fill(mask == 0, float("-inf"))
        attention = scores.softmax(-1).nan_to_num()
        return [self.out_proj(torch.einsum("bhqk,bkhd->bqhd", attention, v).flatten(2)), attention]


def sinusoidal_positions(length: int, d_model: int) -> Tensor:
    frequencies = torch.exp(torch.arange(0, d_model, 2) * (-math.log(10000.0) / d_model))
    turns = torch.outer(torch.arange(length).float(), frequencies)
    return torch.stack([turns.sin(), turns.cos()], dim=-1).flatten(1)[:, :d_model]
