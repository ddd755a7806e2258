import math
from dataclasses import dataclass

import torch
from torch import nn


@dataclass(frozen=True)
class Config:
    vocab_size: int
    context: int
    d_model: int
    num_heads: int
    num_blocks: int
    dropout: float = 0.0


def cache_mask(new, past):
    allowed = torch.zeros(new, past + new, dtype=torch.bool)
    for row in range(new):
        allowed[row, : past + row + 1] = True
    return allowed


def split_heads(t, num_heads):
    batch, length, width = t.shape
    return t.reshape(batch, length, num_heads, width // num_heads).transpose(1, 2)


def merge_heads(t):
    batch, heads, length, size = t.shape
    return t.transpose(1, 2).contiguous().view(batch, length, heads * size)


class CausalSelfAttention(nn.Module):
    def __init__(self, d_model, num_heads):
        super().__init__()
        self.num_heads = num_heads
        self.qkv_proj = nn.Linear(d_model, 3 * d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(self, x, cache=None):
        batch, new, d_model = x.shape
        d_head = d_model // self.num_heads
        queries, keys, values = self.qkv_proj(x).chunk(3, dim=-1)
        queries = split_heads(queries, self.num_heads)
        keys = split_heads(keys, self.num_heads)
        values = split_heads(values, self.num_heads)
        past = 0
        if cache is not None:
            old_keys, old_values = cache
            past = old_keys.shape[2]
            keys = torch.cat((old_keys, keys), dim=-2)
            values = torch.cat((old_values, values), dim=-2)
        scores = queries @ keys.transpose(-2, -1) / math.sqrt(d_head)
        visible = cache_mask(new, past).to(x.device)
        scores = scores.masked_fill(~visible, float("-inf"))
        weights = torch.softmax(scores, dim=-1)
        mixed = merge_heads(weights @ values)
        return self.out_proj(mixed), (keys, values)


class Block(nn.Module):
    def __init__(self, d_model, num_heads, dropout=0.0):
        super().__init__()
        self.attention_norm = nn.LayerNorm(d_model)
        self.attention = CausalSelfAttention(d_model, num_heads)
        self.mlp_norm = nn.LayerNorm(d_model)
        self.mlp = nn.Sequential(nn.Linear(d_model, 4 * d_model), nn.GELU(approximate="tanh"), nn.Linear(4 * d_model, d_model))
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, cache=None):
        normed = self.attention_norm(x)
        attended, longer_cache = self.attention(normed, cache)
        stream = x + self.dropout(attended)
        processed = self.mlp(self.mlp_norm(stream))
        stream = stream + self.dropout(processed)
        return stream, longer_cache


class Embeddings(nn.Module):
    def __init__(self, vocab_size, context, d_model):
        super().__init__()
        self.context = context
        self.tokens = nn.Embedding(vocab_size, d_model)
        self.positions = nn.Embedding(context, d_model)
        nn.init.normal_(self.tokens.weight, std=0.02)
        nn.init.normal_(self.positions.weight, std=0.02)

    def forward(self, token_ids, past=0):
        count = token_ids.shape[1]
        if past + count > self.context:
            raise ValueError(f"the context holds only {self.context} tokens")
        position_ids = torch.arange(past, past + count, device=token_ids.device)
        token_vectors = self.tokens(token_ids)
        position_vectors = self.positions(position_ids)
        return token_vectors + position_vectors


class GPT(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.embeddings = Embeddings(config.vocab_size, config.context, config.d_model)
        self.blocks = nn.ModuleList((Block(config.d_model, config.num_heads, config.dropout) for _ in range(config.num_blocks)))
        self.final_norm = nn.LayerNorm(config.d_model)

    def forward(self, token_ids, cache=None):
        if cache is None:
            seen = 0
            cache = [None] * len(self.blocks)
        else:
            first_keys, _ = cache[0]
            seen = first_keys.shape[-2]
        hidden = self.embeddings(token_ids, past=seen)
        new_cache = []
        for block, entry in zip(self.blocks, cache):
            hidden, updated = block(hidden, entry)
            new_cache.append(updated)
        hidden = self.final_norm(hidden)
        table = self.embeddings.tokens.weight
        logits = torch.matmul(hidden, table.t())
        return logits, new_cache


def next_token_loss(logits, token_ids):
    log_probs = torch.log_softmax(logits[:, :-1, :], dim=-1)
    targets = token_ids[:, 1:]
    picked = log_probs.gather(2, targets.unsqueeze(2))
    return -picked.mean()


def generate(model, prompt, max_new_tokens):
    pieces = [prompt]
    current = prompt
    memory = None
    for step in range(max_new_tokens):
        with torch.no_grad():
            logits, memory = model(current, memory)
        last_logits = logits[:, -1, :]
        next_ids = torch.argmax(last_logits, dim=-1).unsqueeze(1)
        pieces.append(next_ids)
        current = next_ids
    return torch.cat(pieces, dim=1)


def linear_size(n_in, n_out):
    return n_in * n_out + n_out


def count_parameters(config):
    width = config.d_model
    norm_size = 2 * width
    per_block = 2 * norm_size
    per_block += linear_size(width, 3 * width)
    per_block += linear_size(width, width)
    per_block += linear_size(width, 4 * width)
    per_block += linear_size(4 * width, width)
    total = config.vocab_size * width
    total += config.context * width
    total += config.num_blocks * per_block
    total += norm_size
    return total
