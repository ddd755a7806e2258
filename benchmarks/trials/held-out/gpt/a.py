"""Generated from the handout alone."""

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
    return torch.ones(new, past + new, dtype=torch.bool).tril(diagonal=past)


class CausalSelfAttention(nn.Module):
    def __init__(self, d_model: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.qkv_proj = nn.Linear(d_model, 3 * d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(
        self, x: Float[Tensor, "batch new d_model"], cache: KeysValues | None = None
    ) -> tuple[Float[Tensor, "batch new d_model"], KeysValues]:
        B, T, C = x.shape
        H = self.num_heads
        D = C // H
        q, k, v = (t.reshape(B, T, H, D).transpose(1, 2) for t in self.qkv_proj(x).split(C, dim=2))
        if cache is not None:
            k = torch.cat([cache[0], k], dim=2)
            v = torch.cat([cache[1], v], dim=2)
        ok = cache_mask(T, k.shape[2] - T).to(x.device)
        att = torch.einsum("bhqd,bhkd->bhqk", q, k) / D**0.5
        att = att.masked_fill(~ok, float("-inf")).softmax(dim=-1)
        y = torch.einsum("bhqk,bhkd->bqhd", att, v).reshape(B, T, C)
        return self.out_proj(y), (k, v)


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
        a, kv = self.attention(self.attention_norm(x), cache)
        x = x + self.dropout(a)
        x = x + self.dropout(self.mlp(self.mlp_norm(x)))
        return x, kv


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
        end = past + token_ids.shape[1]
        if end > self.context:
            raise ValueError("too long for the context")
        pos = torch.arange(past, end, device=token_ids.device)
        return self.tokens(token_ids) + self.positions(pos)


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
        seen = 0 if cache is None else cache[0][0].shape[2]
        h = self.embeddings(token_ids, seen)
        fresh = []
        for i, blk in enumerate(self.blocks):
            h, entry = blk(h, None if cache is None else cache[i])
            fresh.append(entry)
        h = self.final_norm(h)
        return torch.einsum("btc,vc->btv", h, self.embeddings.tokens.weight), fresh


def next_token_loss(
    logits: Float[Tensor, "batch length vocab"], token_ids: Int[Tensor, "batch length"]
) -> Float[Tensor, ""]:
    guess = logits[:, :-1].reshape(-1, logits.shape[-1])
    truth = token_ids[:, 1:].reshape(-1)
    return F.cross_entropy(guess, truth)


def generate(
    model: Callable[..., tuple[Tensor, list[KeysValues]]],
    prompt: Int[Tensor, "batch length"],
    max_new_tokens: int,
) -> Int[Tensor, "batch length+max_new_tokens"]:
    text, feed, memo = prompt.clone(), prompt, None
    with torch.no_grad():
        for _ in range(max_new_tokens):
            scores, memo = model(feed, memo)
            feed = scores[:, -1].argmax(dim=-1, keepdim=True)
            text = torch.cat([text, feed], dim=1)
    return text


def count_parameters(config: Config) -> int:
    d = config.d_model
    tables = (config.vocab_size + config.context) * d
    attn = 3 * d * d + 3 * d + d * d + d
    mlp = 4 * d * d + 4 * d + 4 * d * d + d
    norm = 2 * d
    return tables + config.num_blocks * (attn + mlp + 2 * norm) + norm
