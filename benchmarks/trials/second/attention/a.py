# Generated from the handout.
import math

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn


def padding_mask(
    token_ids: Int[Tensor, "batch keys"], pad_id: int
) -> Bool[Tensor, "batch 1 1 keys"]:
    is_real = token_ids != pad_id
    with_heads = is_real.unsqueeze(1)
    with_queries = with_heads.unsqueeze(2)
    return with_queries


def causal_mask(length: int) -> Bool[Tensor, "length length"]:
    allowed = torch.zeros(length, length, dtype=torch.bool)
    for row in range(length):
        for column in range(row + 1):
            allowed[row, column] = True
    return allowed


def masked_softmax(scores, mask):
    blocked = ~mask
    lowest = torch.finfo(scores.dtype).min
    filled = scores.masked_fill(blocked, lowest)
    probabilities = torch.softmax(filled, dim=-1)
    probabilities = probabilities.masked_fill(blocked, 0.0)
    return probabilities


def scaled_dot_product_attention(
    query: Float[Tensor, "*batch queries d_key"],
    key: Float[Tensor, "*batch keys d_key"],
    value: Float[Tensor, "*batch keys d_value"],
    mask: Bool[Tensor, "..."] | None = None,
) -> tuple[Float[Tensor, "*batch queries d_value"], Float[Tensor, "*batch queries keys"]]:
    d_key = query.shape[-1]
    key_transposed = key.transpose(-2, -1)
    dot_products = torch.matmul(query, key_transposed)
    scores = dot_products / math.sqrt(d_key)
    if mask is None:
        weights = torch.softmax(scores, dim=-1)
    else:
        weights = masked_softmax(scores, mask)
    output = torch.matmul(weights, value)
    return output, weights


def split_heads(
    x: Float[Tensor, "batch length d_model"], num_heads: int
) -> Float[Tensor, "batch heads length d_head"]:
    batch_size, length, d_model = x.shape
    d_head = d_model // num_heads
    slices = []
    for head in range(num_heads):
        start = head * d_head
        end = start + d_head
        slices.append(x[:, :, start:end])
    stacked = torch.stack(slices, dim=1)
    return stacked


def merge_heads(
    x: Float[Tensor, "batch heads length d_head"],
) -> Float[Tensor, "batch length d_model"]:
    batch_size, num_heads, length, d_head = x.shape
    tokens_first = x.transpose(1, 2)
    tokens_first = tokens_first.contiguous()
    merged = tokens_first.view(batch_size, length, num_heads * d_head)
    return merged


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
        projected_query = self.q_proj(query)
        projected_key = self.k_proj(key)
        projected_value = self.v_proj(value)
        query_heads = split_heads(projected_query, self.num_heads)
        key_heads = split_heads(projected_key, self.num_heads)
        value_heads = split_heads(projected_value, self.num_heads)
        attended, weights = scaled_dot_product_attention(query_heads, key_heads, value_heads, mask)
        merged = merge_heads(attended)
        result = self.out_proj(merged)
        return result, weights


def angle_of(position, column, d_model):
    pair = column // 2
    exponent = 2 * pair / d_model
    return position / 10000**exponent


def sinusoidal_positions(length: int, d_model: int) -> Float[Tensor, "length d_model"]:
    table = torch.zeros(length, d_model)
    for position in range(length):
        for column in range(d_model):
            angle = angle_of(position, column, d_model)
            if column % 2 == 0:
                table[position, column] = math.sin(angle)
            else:
                table[position, column] = math.cos(angle)
    return table
