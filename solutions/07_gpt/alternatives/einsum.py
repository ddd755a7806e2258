"""Correct, with einsum in float64, a head that is a tied layer, and caches that are lists."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@dataclass(frozen=True)
class Config:
    vocab_size: int
    context: int
    d_model: int
    num_heads: int
    num_blocks: int
    dropout: float = 0.0


def cache_mask(new: int, past: int) -> Tensor:
    return torch.ones(new, past + new).triu(past + 1) == 0


class CausalSelfAttention(nn.Module):
    def __init__(self, d_model: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.qkv_proj = nn.Linear(d_model, 3 * d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(self, x: Tensor, cache: list[Tensor] | None = None) -> tuple[Tensor, list[Tensor]]:
        qkv = self.qkv_proj(x).unflatten(-1, (3, self.num_heads, -1))
        q, *kept = torch.einsum("bnphd->pbhnd", qkv)
        if cache is not None:
            kept = [torch.cat(pair, -2) for pair in zip(cache, kept, strict=True)]
        k, v = (part.double() for part in kept)
        scores = torch.einsum("bhqd,bhkd->bhqk", q.double() * q.size(-1) ** -0.5, k)
        if x.size(1) > 1:
            allowed = cache_mask(x.size(1), k.size(2) - x.size(1)).to(x.device)
            scores = scores - 1e9 * ~allowed
        mixed = torch.einsum("bhqk,bhkd->bqhd", scores.softmax(-1), v)
        return self.out_proj(mixed.reshape(x.shape).to(x.dtype)), kept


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

    def forward(self, x: Tensor, cache: list[Tensor] | None = None) -> tuple[Tensor, list[Tensor]]:
        update, kept = self.attention.forward(self.attention_norm(x), cache)
        middle = F.dropout(update, self.dropout.p, self.training).add(x)
        update = self.mlp(self.mlp_norm(middle).flatten(0, 1)).view(x.shape)
        return F.dropout(update, self.dropout.p, self.training).add(middle), kept


class ContextError(ValueError):
    pass


class Embeddings(nn.Module):
    def __init__(self, vocab_size: int, context: int, d_model: int) -> None:
        super().__init__()
        self.context = context
        self.tokens = nn.Embedding(vocab_size, d_model)
        self.positions = nn.Embedding(context, d_model)

    def forward(self, token_ids: Tensor, past: int = 0) -> Tensor:
        places = torch.ones_like(token_ids).cumsum(-1) + (past - 1)
        if places.max() >= self.positions.num_embeddings:
            raise ContextError("too long")
        return self.positions(places) + self.tokens(token_ids)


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
        self.head = nn.Linear(config.d_model, config.vocab_size, bias=False)
        self.head.weight = self.embeddings.tokens.weight

    def forward(
        self, token_ids: Tensor, cache: list[list[Tensor]] | None = None
    ) -> tuple[Tensor, list[list[Tensor]]]:
        if cache is None:
            heads = self.config.num_heads
            nothing = self.head.weight.new_empty(
                len(token_ids), heads, 0, self.config.d_model // heads
            )
            cache = [[nothing, nothing]] * len(self.blocks)
        x, kept = self.embeddings(token_ids, cache[0][0].shape[-2]), []
        for block, old in zip(self.blocks, cache, strict=True):
            x, pair = block(x, old)
            kept += [pair]
        return self.head(self.final_norm(x)), kept


def next_token_loss(logits: Tensor, token_ids: Tensor) -> Tensor:
    labels = F.pad(token_ids[:, 1:], (0, 1), value=-100)
    return F.cross_entropy(logits.double().transpose(1, 2), labels).to(logits.dtype)


def generate(model: nn.Module, prompt: Tensor, max_new_tokens: int) -> Tensor:
    """Reads all but the prompt's last token first, and writes into a tensor of the final size."""
    length = prompt.size(1)
    text = F.pad(prompt, (0, max_new_tokens))
    with torch.set_grad_enabled(False):
        cache = model(prompt[:, :-1])[1] if length > 1 else None
        for place in range(length, text.size(1)):
            logits, cache = model(text[:, place - 1 : place], cache)
            text[:, place] = logits.squeeze(1).max(-1).indices
    return text


def count_parameters(config: Config) -> int:
    d = config.d_model
    return d * (config.vocab_size + config.context + 2 + config.num_blocks * (12 * d + 13))
