"""Correct, one row, head and token at a time, with no mask and a cache that carries no gradient."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

Pair = tuple[Tensor, Tensor]


class Config(NamedTuple):
    vocab_size: int
    context: int
    d_model: int
    num_heads: int
    num_blocks: int
    dropout: float = 0.0


def cache_mask(new: int, past: int) -> Tensor:
    return torch.tensor([[key <= past + row for key in range(past + new)] for row in range(new)])


def attend(query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    scores = (keys * query).sum(-1) / math.sqrt(len(query))
    exponentials = (scores - scores.max()).exp()
    return exponentials @ values / exponentials.sum()


class CausalSelfAttention(nn.Module):
    def __init__(self, d_model: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.qkv_proj = nn.Linear(d_model, 3 * d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(self, x: Tensor, cache: Pair | None = None) -> tuple[Tensor, Pair]:
        q, k, v = (
            torch.stack(part.chunk(self.num_heads, -1), 1) for part in self.qkv_proj(x).chunk(3, -1)
        )
        past = 0
        if cache:
            past = cache[0].size(-2)
            k, v = torch.cat((cache[0].detach(), k), -2), torch.cat((cache[1].detach(), v), -2)
        merged = torch.zeros(x.shape, dtype=x.dtype, device=x.device)
        width = q.size(-1)
        for row in range(len(x)):
            for head in range(self.num_heads):
                for token in range(x.size(1)):
                    seen = row, head, slice(past + token + 1)
                    result = attend(q[row, head, token], k[seen], v[seen])
                    merged[row, token, head * width : (head + 1) * width] = result
        return self.out_proj(merged), (k.detach(), v.detach())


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

    def forward(self, x: Tensor, cache: Pair | None = None) -> tuple[Tensor, Pair]:
        # Both draws come first, and in the other order.
        for_mlp, for_attention = self.dropout(x.new_ones(2, *x.shape))
        change, cache = self.attention(self.attention_norm(x), cache=cache)
        stream = change * for_attention + x
        return self.mlp(self.mlp_norm(stream)) * for_mlp + stream, cache


class Embeddings(nn.Module):
    def __init__(self, vocab_size: int, context: int, d_model: int) -> None:
        super().__init__()
        self.context = context
        self.tokens = nn.Embedding(vocab_size, d_model)
        self.positions = nn.Embedding(context, d_model)

    def forward(self, token_ids: Tensor, past: int = 0) -> Tensor:
        columns = []
        for position, column in enumerate(token_ids.T, past):
            if position >= self.context:
                raise ValueError
            columns.append(self.tokens.weight[column] + self.positions.weight[position])
        return torch.stack(columns, 1)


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
        self, token_ids: Tensor, cache: list[Pair] | None = None
    ) -> tuple[Tensor, list[Pair]]:
        kept = list(cache or [None] * len(self.blocks))
        x = self.embeddings(token_ids, past=cache[-1][1].size(-2) if cache else 0)
        for number in range(self.config.num_blocks):
            x, kept[number] = self.blocks[number](x, kept[number])
        x = self.final_norm(x)
        return torch.stack([(x * row).sum(-1) for row in self.embeddings.tokens.weight], -1), kept


def next_token_loss(logits: Tensor, token_ids: Tensor) -> Tensor:
    losses = [
        scores[place].logsumexp(0) - scores[place, token]
        for scores, row in zip(logits, token_ids.tolist(), strict=True)
        for place, token in enumerate(row[1:])
    ]
    return sum(losses) / len(losses)


@torch.inference_mode()
def generate(model: nn.Module, prompt: Tensor, max_new_tokens: int) -> Tensor:
    """Feeds even the prompt a token at a time, and feeds the last token too."""
    rows, cache = prompt.tolist(), None
    for place in range(prompt.size(1) + max_new_tokens):
        logits, cache = model(prompt.new_tensor([[row[place]] for row in rows]), cache=cache)
        if place + 1 == len(rows[0]) < prompt.size(1) + max_new_tokens:
            for row, scores in zip(rows, logits, strict=True):
                row.append(scores[0].softmax(0).topk(1).indices.item())
    return prompt.new_tensor(rows)


def count_parameters(config: Config) -> int:
    d = config.d_model
    shapes = [(config.vocab_size, d), (config.context, d), (d,), (d,)]
    for _ in range(config.num_blocks):
        shapes += [(d,)] * 4
        for inputs, outputs in (d, 3 * d), (d, d), (d, 4 * d), (4 * d, d):
            shapes += [(outputs, inputs), (outputs,)]
    return sum(map(math.prod, shapes))
