# Generated from the handout.
import math

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn


def padding_mask(
    token_ids: Int[Tensor, "batch keys"], pad_id: int
) -> Bool[Tensor, "batch 1 1 keys"]:
    B, T = token_ids.shape
    return (token_ids != pad_id).view(B, 1, 1, T)


def causal_mask(length: int) -> Bool[Tensor, "length length"]:
    return torch.tril(torch.ones(length, length)).bool()


def scaled_dot_product_attention(
    query: Float[Tensor, "*batch queries d_key"],
    key: Float[Tensor, "*batch keys d_key"],
    value: Float[Tensor, "*batch keys d_value"],
    mask: Bool[Tensor, "..."] | None = None,
) -> tuple[Float[Tensor, "*batch queries d_value"], Float[Tensor, "*batch queries keys"]]:
    att = (query @ key.transpose(-2, -1)) * (1.0 / math.sqrt(key.size(-1)))
    if mask is not None:
        att = att.masked_fill(mask == 0, torch.finfo(att.dtype).min)
    att = F.softmax(att, dim=-1)
    if mask is not None:
        att = att * mask  # rows with nothing to look at
    y = att @ value
    return y, att


def split_heads(
    x: Float[Tensor, "batch length d_model"], num_heads: int
) -> Float[Tensor, "batch heads length d_head"]:
    B, T, C = x.size()
    x = x.contiguous().view(B, T, num_heads, C // num_heads)
    x = x.transpose(1, 2)  # (B, nh, T, hs)
    return x


def merge_heads(
    x: Float[Tensor, "batch heads length d_head"],
) -> Float[Tensor, "batch length d_model"]:
    B, nh, T, hs = x.size()
    x = x.transpose(1, 2).contiguous()
    return x.view(B, T, nh * hs)


class MultiHeadAttention(nn.Module):
    def __init__(self, d_model: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.q_proj = nn.Linear(d_model, d_model)
        self.k_proj = nn.Linear(d_model, d_model)
        self.v_proj = nn.Linear(d_model, d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(
        self,
        query: Float[Tensor, "batch queries d_model"],
        key: Float[Tensor, "batch keys d_model"],
        value: Float[Tensor, "batch keys d_model"],
        mask: Bool[Tensor, "..."] | None = None,
    ) -> tuple[Float[Tensor, "batch queries d_model"], Float[Tensor, "batch heads queries keys"]]:
        q = split_heads(self.q_proj(query), self.num_heads)
        k = split_heads(self.k_proj(key), self.num_heads)
        v = split_heads(self.v_proj(value), self.num_heads)
        y, att = scaled_dot_product_attention(q, k, v, mask)
        y = merge_heads(y)
        y = self.out_proj(y)
        return y, att


def sinusoidal_positions(length: int, d_model: int) -> Float[Tensor, "length d_model"]:
    pe = torch.zeros(length, d_model)
    pos = torch.arange(0, length, dtype=torch.float).unsqueeze(1)
    div = torch.exp(torch.arange(0, d_model, 2).float() * (-math.log(10000.0) / d_model))
    pe[:, 0::2] = torch.sin(pos * div)
    pe[:, 1::2] = torch.cos(pos * div[: d_model // 2])
    return pe
