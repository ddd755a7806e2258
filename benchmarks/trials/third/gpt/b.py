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
    query_positions = torch.arange(start=past, end=past + new)
    key_positions = torch.arange(past + new)
    return key_positions[None, :] <= query_positions[:, None]


def split_heads(features, num_heads):
    batch_size, length, width = features.shape
    separated = features.reshape(batch_size, length, num_heads, width // num_heads)
    return separated.permute(0, 2, 1, 3)


class CausalSelfAttention(nn.Module):
    def __init__(self, d_model: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.qkv_proj = nn.Linear(d_model, 3 * d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(
        self, x: Float[Tensor, "batch new d_model"], cache: KeysValues | None = None
    ) -> tuple[Float[Tensor, "batch new d_model"], KeysValues]:
        projections = torch.chunk(self.qkv_proj(x), chunks=3, dim=-1)
        queries = split_heads(projections[0], num_heads=self.num_heads)
        keys = split_heads(projections[1], num_heads=self.num_heads)
        values = split_heads(projections[2], num_heads=self.num_heads)
        num_cached = 0
        if cache is not None:
            cached_keys, cached_values = cache
            num_cached = cached_keys.shape[2]
            keys = torch.cat((cached_keys, keys), dim=2)
            values = torch.cat((cached_values, values), dim=2)
        may_attend = cache_mask(new=x.shape[1], past=num_cached).to(device=x.device)
        attended = F.scaled_dot_product_attention(queries, keys, values, attn_mask=may_attend)
        merged = attended.permute(0, 2, 1, 3).reshape(x.shape)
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
        attention_output, extended_cache = self.attention(attention_input, cache=cache)
        stream = x + self.dropout(attention_output)
        mlp_output = self.mlp(self.mlp_norm(stream))
        stream = stream + self.dropout(mlp_output)
        return stream, extended_cache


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
        num_new = token_ids.shape[1]
        total_length = past + num_new
        if total_length > self.context:
            raise ValueError("The text is longer than the context.")
        position_ids = torch.arange(start=past, end=total_length, device=token_ids.device)
        return self.tokens(token_ids) + self.positions(position_ids)


def cached_length(cache):
    if cache is None:
        return 0
    first_keys, _ = cache[0]
    return first_keys.shape[-2]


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
        hidden = self.embeddings(token_ids, past=cached_length(cache))
        updated_cache = []
        for block_index in range(len(self.blocks)):
            block_cache = None
            if cache is not None:
                block_cache = cache[block_index]
            hidden, keys_values = self.blocks[block_index](hidden, cache=block_cache)
            updated_cache.append(keys_values)
        normalised = self.final_norm(hidden)
        logits = torch.matmul(normalised, self.embeddings.tokens.weight.T)
        return logits, updated_cache


def next_token_loss(
    logits: Float[Tensor, "batch length vocab"], token_ids: Int[Tensor, "batch length"]
) -> Float[Tensor, ""]:
    log_probabilities = torch.log_softmax(logits[:, :-1], dim=2)
    next_tokens = token_ids[:, 1:, None].long()
    picked = torch.gather(log_probabilities, dim=2, index=next_tokens)
    batch_size, length = token_ids.shape
    num_predictions = batch_size * (length - 1)
    return -picked.sum() / num_predictions


def generate(
    model: Callable[..., tuple[Tensor, list[KeysValues]]],
    prompt: Int[Tensor, "batch length"],
    max_new_tokens: int,
) -> Int[Tensor, "batch length+max_new_tokens"]:
    if max_new_tokens == 0:
        return prompt.clone()
    pieces = [prompt]
    running_cache = None
    num_generated = 0
    while num_generated < max_new_tokens:
        with torch.no_grad():
            logits, running_cache = model(pieces[-1], running_cache)
        best_tokens = logits[:, -1].argmax(dim=1)
        pieces.append(best_tokens.reshape(-1, 1))
        num_generated += 1
    return torch.cat(pieces, dim=1)


def linear_size(in_features, out_features):
    return in_features * out_features + out_features


def count_parameters(config: Config) -> int:
    width = config.d_model
    norm_size = 2 * width
    attention_size = linear_size(width, 3 * width) + linear_size(width, width)
    mlp_size = linear_size(width, 4 * width) + linear_size(4 * width, width)
    block_size = 2 * norm_size + attention_size + mlp_size
    total = (config.vocab_size + config.context) * width
    total += config.num_blocks * block_size
    total += norm_size
    return total
