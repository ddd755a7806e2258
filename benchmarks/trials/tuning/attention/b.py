import math

import torch
from torch import nn


def padding_mask(token_ids, pad_id):
    is_real = token_ids.ne(pad_id)
    is_real = is_real.unsqueeze(1)
    is_real = is_real.unsqueeze(2)
    return is_real


def causal_mask(length):
    allowed = torch.zeros(length, length, dtype=torch.bool)
    for row in range(length):
        allowed[row, : row + 1] = True
    return allowed


def masked_softmax(scores, mask):
    has_key = mask.any(dim=-1, keepdim=True)
    scores = torch.where(mask, scores, float("-inf"))
    scores = torch.where(has_key, scores, 0.0)
    probs = torch.softmax(scores, dim=-1)
    return probs * has_key


def scaled_dot_product_attention(query, key, value, mask=None):
    d_key = key.shape[-1]
    dots = torch.matmul(query, key.transpose(-1, -2))
    scaled = dots / d_key**0.5
    if mask is None:
        weights = torch.softmax(scaled, dim=-1)
    else:
        weights = masked_softmax(scaled, mask)
    output = torch.matmul(weights, value)
    return output, weights


def split_heads(x, num_heads):
    d_head = x.shape[2] // num_heads
    heads = []
    for head in range(num_heads):
        first = head * d_head
        heads.append(x[:, :, first : first + d_head])
    return torch.stack(heads, dim=1)


def merge_heads(x):
    batch, num_heads, length, d_head = x.shape
    by_token = x.permute(0, 2, 1, 3)
    by_token = by_token.contiguous()
    return by_token.view(batch, length, num_heads * d_head)


class MultiHeadAttention(nn.Module):
    def __init__(self, d_model, num_heads):
        super().__init__()
        self.num_heads = num_heads
        self.q_proj = nn.Linear(d_model, d_model)
        self.k_proj = nn.Linear(d_model, d_model)
        self.v_proj = nn.Linear(d_model, d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(self, query, key, value, mask=None):
        queries = self.q_proj(query)
        keys = self.k_proj(key)
        values = self.v_proj(value)
        queries = split_heads(queries, self.num_heads)
        keys = split_heads(keys, self.num_heads)
        values = split_heads(values, self.num_heads)
        context, weights = scaled_dot_product_attention(queries, keys, values, mask=mask)
        context = merge_heads(context)
        context = self.out_proj(context)
        return context, weights


def angle_of(position, column, d_model):
    pair = column // 2
    return position / 10000 ** (2 * pair / d_model)


def sinusoidal_positions(length, d_model):
    table = torch.zeros(length, d_model)
    for position in range(length):
        for column in range(d_model):
            angle = angle_of(position, column, d_model)
            if column % 2 == 0:
                table[position, column] = math.sin(angle)
            else:
                table[position, column] = math.cos(angle)
    return table
