# Generated from the handout.
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

# What one attention layer keeps of the tokens so far: (keys, values), oldest token first.
KeysValues = tuple[
    Float[Tensor, "batch heads length d_head"], Float[Tensor, "batch heads length d_head"]
]


@dataclass(frozen=True)
class Config:
    vocab_size: int
    context: int  # the most tokens that it can read
    d_model: int
    num_heads: int  # divides d_model
    num_blocks: int  # at least 1
    dropout: float = 0.0


def cache_mask(new: int, past: int) -> Bool[Tensor, "new past+new"]:
    total = past + new
    mask = torch.zeros(new, total, dtype=torch.bool)
    for row in range(new):
        position = past + row
        mask[row, : position + 1] = True
    return mask


def split_heads(tensor, num_heads):
    batch, length, width = tensor.shape
    head_width = width // num_heads
    separated = tensor.reshape(batch, length, num_heads, head_width)
    return separated.transpose(1, 2)


def merge_heads(tensor):
    batch, num_heads, length, head_width = tensor.shape
    swapped = tensor.transpose(1, 2)
    return swapped.reshape(batch, length, num_heads * head_width)


class CausalSelfAttention(nn.Module):
    def __init__(self, d_model: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.qkv_proj = nn.Linear(d_model, 3 * d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(
        self, x: Float[Tensor, "batch new d_model"], cache: KeysValues | None = None
    ) -> tuple[Float[Tensor, "batch new d_model"], KeysValues]:
        batch, new, d_model = x.shape
        d_head = d_model // self.num_heads
        projected = self.qkv_proj(x)
        queries, keys, values = projected.split(d_model, dim=-1)
        queries = split_heads(queries, self.num_heads)
        keys = split_heads(keys, self.num_heads)
        values = split_heads(values, self.num_heads)
        past = 0
        if cache is not None:
            old_keys, old_values = cache
            past = old_keys.shape[2]
            keys = torch.cat([old_keys, keys], dim=2)
            values = torch.cat([old_values, values], dim=2)
        scores = queries @ keys.transpose(-2, -1)
        scores = scores / d_head**0.5
        allowed = cache_mask(new, past).to(x.device)
        scores = scores.masked_fill(~allowed, float("-inf"))
        weights = torch.softmax(scores, dim=-1)
        mixed = weights @ values
        merged = merge_heads(mixed)
        output = self.out_proj(merged)
        return output, (keys, values)


class Block(nn.Module):
    def __init__(self, d_model: int, num_heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(d_model)
        self.attention = CausalSelfAttention(d_model, num_heads)
        self.mlp_norm = nn.LayerNorm(d_model)
        self.mlp = nn.Sequential(
            nn.Linear(d_model, 4 * d_model),
            nn.GELU(approximate="tanh"),
            nn.Linear(4 * d_model, d_model),
        )
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, x: Float[Tensor, "batch new d_model"], cache: KeysValues | None = None
    ) -> tuple[Float[Tensor, "batch new d_model"], KeysValues]:
        attention_input = self.attention_norm(x)
        attention_output, longer_cache = self.attention(attention_input, cache)
        stream = x + self.dropout(attention_output)
        mlp_input = self.mlp_norm(stream)
        mlp_output = self.mlp(mlp_input)
        stream = stream + self.dropout(mlp_output)
        return stream, longer_cache


class Embeddings(nn.Module):
    def __init__(self, vocab_size: int, context: int, d_model: int) -> None:
        super().__init__()
        self.context = context
        self.tokens = nn.Embedding(vocab_size, d_model)
        self.positions = nn.Embedding(context, d_model)
        # Small, because GPT also scores its predictions with the table of tokens.
        nn.init.normal_(self.tokens.weight, std=0.02)
        nn.init.normal_(self.positions.weight, std=0.02)

    def forward(
        self, token_ids: Int[Tensor, "batch new"], past: int = 0
    ) -> Float[Tensor, "batch new d_model"]:
        new = token_ids.shape[1]
        end = past + new
        if end > self.context:
            raise ValueError("too many tokens for the context")
        position_ids = torch.arange(past, end, device=token_ids.device)
        token_vectors = self.tokens(token_ids)
        position_vectors = self.positions(position_ids)
        return token_vectors + position_vectors


def cached_length(cache):
    if cache is None:
        return 0
    first_keys = cache[0][0]
    return first_keys.shape[2]


class GPT(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.embeddings = Embeddings(config.vocab_size, config.context, config.d_model)
        self.blocks = nn.ModuleList(
            Block(config.d_model, config.num_heads, config.dropout)
            for _ in range(config.num_blocks)
        )
        self.final_norm = nn.LayerNorm(config.d_model)

    def forward(
        self, token_ids: Int[Tensor, "batch new"], cache: list[KeysValues] | None = None
    ) -> tuple[Float[Tensor, "batch new vocab"], list[KeysValues]]:
        past = cached_length(cache)
        hidden = self.embeddings(token_ids, past)
        new_cache = []
        for index in range(len(self.blocks)):
            block = self.blocks[index]
            block_cache = None
            if cache is not None:
                block_cache = cache[index]
            hidden, keys_values = block(hidden, block_cache)
            new_cache.append(keys_values)
        hidden = self.final_norm(hidden)
        table = self.embeddings.tokens.weight
        logits = hidden @ table.T
        return logits, new_cache


def next_token_loss(
    logits: Float[Tensor, "batch length vocab"], token_ids: Int[Tensor, "batch length"]
) -> Float[Tensor, ""]:
    vocab_size = logits.shape[2]
    predictions = logits[:, :-1, :]
    answers = token_ids[:, 1:]
    flat_predictions = predictions.reshape(-1, vocab_size)
    flat_answers = answers.reshape(-1)
    loss = F.cross_entropy(flat_predictions, flat_answers)
    return loss


def likeliest_token(logits):
    last_logits = logits[:, -1, :]
    best = torch.argmax(last_logits, dim=-1)
    return best.unsqueeze(1)


def generate(
    model: Callable[..., tuple[Tensor, list[KeysValues]]],
    prompt: Int[Tensor, "batch length"],
    max_new_tokens: int,
) -> Int[Tensor, "batch length+max_new_tokens"]:
    text = prompt.clone()
    to_feed = prompt
    cache = None
    with torch.no_grad():
        for step in range(max_new_tokens):
            logits, cache = model(to_feed, cache)
            next_token = likeliest_token(logits).to(prompt.dtype)
            text = torch.cat([text, next_token], dim=1)
            to_feed = next_token
    return text


def linear_size(inputs, outputs):
    return inputs * outputs + outputs


def count_parameters(config: Config) -> int:
    width = config.d_model
    token_table = config.vocab_size * width
    position_table = config.context * width
    norm = 2 * width
    attention = linear_size(width, 3 * width) + linear_size(width, width)
    mlp = linear_size(width, 4 * width) + linear_size(4 * width, width)
    one_block = attention + mlp + 2 * norm
    all_blocks = config.num_blocks * one_block
    return token_table + position_table + all_blocks + norm
