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
    mask = torch.ones(new, past + new, dtype=torch.bool)
    return torch.tril(mask, diagonal=past)


class CausalSelfAttention(nn.Module):
    def __init__(self, d_model: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.qkv_proj = nn.Linear(d_model, 3 * d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(
        self, x: Float[Tensor, "batch new d_model"], cache: KeysValues | None = None
    ) -> tuple[Float[Tensor, "batch new d_model"], KeysValues]:
        B, T, C = x.size()
        nh, hs = self.num_heads, C // self.num_heads
        q, k, v = self.qkv_proj(x).split(C, dim=2)
        q = q.view(B, T, nh, hs).transpose(1, 2)
        k = k.view(B, T, nh, hs).transpose(1, 2)
        v = v.view(B, T, nh, hs).transpose(1, 2)
        if cache is not None:
            k = torch.cat([cache[0], k], dim=2)
            v = torch.cat([cache[1], v], dim=2)
        mask = cache_mask(T, k.size(2) - T).to(x.device)
        att = (q @ k.transpose(-2, -1)) * hs**-0.5
        att = att.masked_fill(mask == 0, float("-inf"))
        att = F.softmax(att, dim=-1)
        y = att @ v
        y = y.transpose(1, 2).contiguous().view(B, T, C)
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
        y, kv = self.attention(self.attention_norm(x), cache)
        x = x + self.dropout(y)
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
        B, T = token_ids.size()
        if past + T > self.context:
            raise ValueError(f"cannot forward {past + T} tokens")
        pos = torch.arange(past, past + T, device=token_ids.device)
        tok_emb = self.tokens(token_ids)
        pos_emb = self.positions(pos)
        return tok_emb + pos_emb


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
        past = 0 if cache is None else cache[0][0].size(2)
        x = self.embeddings(token_ids, past)
        kvs = []
        for i, block in enumerate(self.blocks):
            x, kv = block(x, None if cache is None else cache[i])
            kvs.append(kv)
        x = self.final_norm(x)
        logits = F.linear(x, self.embeddings.tokens.weight)
        return logits, kvs


def next_token_loss(
    logits: Float[Tensor, "batch length vocab"], token_ids: Int[Tensor, "batch length"]
) -> Float[Tensor, ""]:
    B, T, V = logits.shape
    logits = logits[:, :-1, :].contiguous()
    targets = token_ids[:, 1:].contiguous()
    return F.cross_entropy(logits.view(-1, V), targets.view(-1))


def generate(
    model: Callable[..., tuple[Tensor, list[KeysValues]]],
    prompt: Int[Tensor, "batch length"],
    max_new_tokens: int,
) -> Int[Tensor, "batch length+max_new_tokens"]:
    idx, x, cache = prompt, prompt, None
    with torch.no_grad():
        for _ in range(max_new_tokens):
            logits, cache = model(x, cache)
            logits = logits[:, -1, :]
            x = torch.argmax(logits, dim=-1, keepdim=True)
            idx = torch.cat((idx, x), dim=1)
    return idx


def count_parameters(config: Config) -> int:
    V, T, C = config.vocab_size, config.context, config.d_model
    emb = V * C + T * C
    ln = 2 * C
    attn = (3 * C * C + 3 * C) + (C * C + C)
    mlp = (4 * C * C + 4 * C) + (4 * C * C + C)
    return emb + config.num_blocks * (attn + mlp + 2 * ln) + ln
