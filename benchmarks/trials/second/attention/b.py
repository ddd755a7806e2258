# Generated from the handout.
import math

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn


def padding_mask(
    token_ids: Int[Tensor, "batch keys"], pad_id: int
) -> Bool[Tensor, "batch 1 1 keys"]:
    return token_ids.ne(pad_id)[:, None, None]


def causal_mask(length: int) -> Bool[Tensor, "length length"]:
    return torch.ones(length, length).tril().bool()


def scaled_dot_product_attention(
    query: Float[Tensor, "*batch queries d_key"],
    key: Float[Tensor, "*batch keys d_key"],
    value: Float[Tensor, "*batch keys d_value"],
    mask: Bool[Tensor, "..."] | None = None,
) -> tuple[Float[Tensor, "*batch queries d_value"], Float[Tensor, "*batch queries keys"]]:
    s = torch.einsum("...qd,...kd->...qk", query, key) * key.size(-1) ** -0.5
    if mask is not None:
        s = s.masked_fill(~mask, -math.inf).masked_fill(~mask.any(-1, keepdim=True), 0)
    w = s.softmax(-1) * (1 if mask is None else mask)
    return torch.einsum("...qk,...kv->...qv", w, value), w


def split_heads(
    x: Float[Tensor, "batch length d_model"], num_heads: int
) -> Float[Tensor, "batch heads length d_head"]:
    return x.unflatten(-1, (num_heads, -1)).permute(0, 2, 1, 3)


def merge_heads(
    x: Float[Tensor, "batch heads length d_head"],
) -> Float[Tensor, "batch length d_model"]:
    b, h, n, d = x.shape
    return torch.einsum("bhnd->bnhd", x).reshape(b, n, h * d)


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
        pairs = zip((self.q_proj, self.k_proj, self.v_proj), (query, key, value))
        q, k, v = (split_heads(f(t), self.num_heads) for f, t in pairs)
        o, w = scaled_dot_product_attention(q, k, v, mask)
        return self.out_proj(merge_heads(o)), w


def sinusoidal_positions(length: int, d_model: int) -> Float[Tensor, "length d_model"]:
    freq = 10000 ** (-torch.arange(0, d_model, 2).double() / d_model)
    a = torch.einsum("p,i->pi", torch.arange(length).double(), freq)
    return torch.stack([a.sin(), a.cos()], -1).flatten(1)[:, :d_model].float()
