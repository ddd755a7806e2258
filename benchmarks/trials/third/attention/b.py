# Generated from the handout.
import math

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn


def padding_mask(
    token_ids: Int[Tensor, "batch keys"], pad_id: int
) -> Bool[Tensor, "batch 1 1 keys"]:
    is_real_token = torch.ne(token_ids, pad_id)
    return is_real_token[:, None, None, :]


def causal_mask(length: int) -> Bool[Tensor, "length length"]:
    allowed = torch.zeros(size=(length, length), dtype=torch.bool)
    query_index = 0
    while query_index < length:
        allowed[query_index, : query_index + 1] = True
        query_index += 1
    return allowed


def masked_softmax(scores, mask):
    if mask is None:
        return torch.softmax(scores, dim=-1)
    full_mask = torch.broadcast_to(mask, scores.shape)
    has_allowed_key = torch.any(full_mask, dim=-1, keepdim=True)
    masked_scores = torch.where(full_mask, scores, -math.inf)
    masked_scores = torch.where(has_allowed_key, masked_scores, 0.0)
    row_maximum = torch.amax(masked_scores, dim=-1, keepdim=True)
    exponentials = torch.exp(masked_scores - row_maximum)
    probabilities = exponentials / torch.sum(exponentials, dim=-1, keepdim=True)
    return torch.where(has_allowed_key, probabilities, 0.0)


def scaled_dot_product_attention(
    query: Float[Tensor, "*batch queries d_key"],
    key: Float[Tensor, "*batch keys d_key"],
    value: Float[Tensor, "*batch keys d_value"],
    mask: Bool[Tensor, "..."] | None = None,
) -> tuple[Float[Tensor, "*batch queries d_value"], Float[Tensor, "*batch queries keys"]]:
    key_width = query.shape[-1]
    dot_products = torch.matmul(query, torch.swapaxes(key, -1, -2))
    scores = dot_products / math.sqrt(key_width)
    weights = masked_softmax(scores=scores, mask=mask)
    output = torch.matmul(weights, value)
    return output, weights


def split_heads(
    x: Float[Tensor, "batch length d_model"], num_heads: int
) -> Float[Tensor, "batch heads length d_head"]:
    batch_size, sequence_length, model_width = x.shape
    head_width = model_width // num_heads
    grouped = torch.reshape(x, shape=(batch_size, sequence_length, num_heads, head_width))
    return torch.permute(grouped, dims=(0, 2, 1, 3))


def merge_heads(
    x: Float[Tensor, "batch heads length d_head"],
) -> Float[Tensor, "batch length d_model"]:
    head_count = x.shape[1]
    head_slices = []
    for head_index in range(head_count):
        head_slices.append(x[:, head_index, :, :])
    return torch.cat(head_slices, dim=2)


def project_into_heads(projection, inputs, head_count):
    projected = projection(inputs)
    return split_heads(x=projected, num_heads=head_count)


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
        query_heads = project_into_heads(self.q_proj, query, self.num_heads)
        key_heads = project_into_heads(self.k_proj, key, self.num_heads)
        value_heads = project_into_heads(self.v_proj, value, self.num_heads)
        attended, head_weights = scaled_dot_product_attention(
            query=query_heads, key=key_heads, value=value_heads, mask=mask
        )
        merged = merge_heads(attended)
        return self.out_proj(merged), head_weights


def sinusoidal_positions(length: int, d_model: int) -> Float[Tensor, "length d_model"]:
    table = torch.zeros(size=(length, d_model), dtype=torch.float32)
    positions = torch.arange(length, dtype=torch.float64)
    column = 0
    while column < d_model:
        pair_index = column // 2
        angles = positions / 10000 ** (2 * pair_index / d_model)
        if column % 2 == 0:
            table[:, column] = torch.sin(angles)
        else:
            table[:, column] = torch.cos(angles)
        column += 1
    return table
