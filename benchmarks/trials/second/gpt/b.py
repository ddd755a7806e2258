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
    return torch.ones(new, past + new, dtype=torch.bool).tril(past)


class CausalSelfAttention(nn.Module):
    def __init__(self, d_model: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.qkv_proj = nn.Linear(d_model, 3 * d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(
        self, x: Float[Tensor, "batch new d_model"], cache: KeysValues | None = None
    ) -> tuple[Float[Tensor, "batch new d_model"], KeysValues]:
        q, k, v = self.qkv_proj(x).unflatten(-1, (3, self.num_heads, -1)).permute(2, 0, 3, 1, 4)
        if cache is not None:
            k, v = [torch.cat(pair, 2) for pair in zip(cache, (k, v))]
        m = cache_mask(q.size(2), k.size(2) - q.size(2)).to(x.device)
        s = torch.einsum("bhqd,bhkd->bhqk", q, k) * q.size(-1) ** -0.5
        w = s.masked_fill(~m, -torch.inf).softmax(-1)
        return self.out_proj(torch.einsum("bhqk,bhkd->bqhd", w, v).flatten(2)), (k, v)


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
        return x + self.dropout(self.mlp(self.mlp_norm(x))), kv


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
        if (n := past + token_ids.size(1)) > self.context:
            raise ValueError(f"{n} tokens do not fit")
        return self.tokens(token_ids) + self.positions.weight[past:n]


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
        x, kvs = self.embeddings(token_ids, cache[0][0].size(2) if cache else 0), []
        for block, c in zip(self.blocks, cache or [None] * len(self.blocks)):
            x, kv = block(x, c)
            kvs += [kv]
        return torch.einsum("bnd,vd->bnv", self.final_norm(x), self.embeddings.tokens.weight), kvs


def next_token_loss(
    logits: Float[Tensor, "batch length vocab"], token_ids: Int[Tensor, "batch length"]
) -> Float[Tensor, ""]:
    return -logits[:, :-1].log_softmax(-1).gather(-1, token_ids[:, 1:, None]).mean()


def generate(
    model: Callable[..., tuple[Tensor, list[KeysValues]]],
    prompt: Int[Tensor, "batch length"],
    max_new_tokens: int,
) -> Int[Tensor, "batch length+max_new_tokens"]:
    out, cache = [prompt], None
    with torch.no_grad():
        for _ in range(max_new_tokens):
            z, cache = model(out[-1], cache)
            out.append(z[:, -1:].argmax(-1).to(prompt))
    return torch.cat(out, 1)


def count_parameters(config: Config) -> int:
    d = config.d_model
    block = sum((i * d + 1) * o * d for i, o in [(1, 3), (1, 1), (1, 4), (4, 1)]) + 4 * d
    return (config.vocab_size + config.context + 2) * d + config.num_blocks * block
