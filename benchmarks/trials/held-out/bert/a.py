"""Generated from the handout alone."""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass(frozen=True)
class Config:
    vocab_size: int = 30_522
    max_length: int = 512
    d_model: int = 768
    num_heads: int = 12
    d_ff: int = 3_072
    num_layers: int = 12
    dropout: float = 0.1
    norm_eps: float = 1e-12


class Embeddings(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.tokens = nn.Embedding(config.vocab_size, config.d_model)
        self.segments = nn.Embedding(2, config.d_model)
        self.positions = nn.Embedding(config.max_length, config.d_model)
        self.norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self,
        token_ids: Int[Tensor, "batch length"],
        segment_ids: Int[Tensor, "batch length"] | None = None,
    ) -> Float[Tensor, "batch length d_model"]:
        if segment_ids is None:
            segment_ids = torch.zeros_like(token_ids)
        pos = torch.arange(token_ids.size(1), device=token_ids.device)
        e = self.tokens(token_ids) + self.segments(segment_ids) + self.positions(pos)
        return self.dropout(self.norm(e))


class BertLayer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(config.d_model, config.num_heads, batch_first=True)
        self.attention_norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.expand = nn.Linear(config.d_model, config.d_ff)
        self.contract = nn.Linear(config.d_ff, config.d_model)
        self.output_norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self,
        x: Float[Tensor, "batch length d_model"],
        mask: Bool[Tensor, "batch length"] | None = None,
    ) -> Float[Tensor, "batch length d_model"]:
        # torch wants True = hide
        hide = None if mask is None else ~mask
        att, _ = self.attention(x, x, x, key_padding_mask=hide)
        h = self.attention_norm(x + self.dropout(att))
        ff = self.contract(F.gelu(self.expand(h)))
        return self.output_norm(h + self.dropout(ff))


class Bert(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.embeddings = Embeddings(config)
        self.layers = nn.ModuleList(BertLayer(config) for _ in range(config.num_layers))

    def forward(
        self,
        token_ids: Int[Tensor, "batch length"],
        segment_ids: Int[Tensor, "batch length"] | None = None,
        mask: Bool[Tensor, "batch length"] | None = None,
    ) -> Float[Tensor, "batch length d_model"]:
        out = self.embeddings(token_ids, segment_ids)
        for block in self.layers:
            out = block(out, mask)
        return out


class Pooler(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dense = nn.Linear(config.d_model, config.d_model)

    def forward(
        self, hidden: Float[Tensor, "batch length d_model"]
    ) -> Float[Tensor, "batch d_model"]:
        return torch.tanh(self.dense(hidden[:, 0]))


class MaskedWordHead(nn.Module):
    def __init__(self, config: Config, tokens: nn.Embedding) -> None:
        super().__init__()
        self.dense = nn.Linear(config.d_model, config.d_model)
        self.norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.tokens = tokens
        self.bias = nn.Parameter(torch.zeros(config.vocab_size))

    def forward(
        self, hidden: Float[Tensor, "*batch d_model"]
    ) -> Float[Tensor, "*batch vocab_size"]:
        z = self.norm(F.gelu(self.dense(hidden)))
        return torch.einsum("...d,vd->...v", z, self.tokens.weight) + self.bias


class NextSentenceHead(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.pooler = Pooler(config)
        self.output = nn.Linear(config.d_model, 2)

    def forward(
        self, hidden: Float[Tensor, "batch length d_model"]
    ) -> tuple[Float[Tensor, "batch 2"], Float[Tensor, " batch"]]:
        logits = self.output(self.pooler(hidden))
        return logits, F.softmax(logits, dim=-1)[:, 0]


class Classifier(nn.Module):
    def __init__(self, config: Config, num_classes: int, dropout: float = 0.1) -> None:
        super().__init__()
        self.bert = Bert(config)
        self.pooler = Pooler(config)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(config.d_model, num_classes)

    def forward(
        self,
        token_ids: Int[Tensor, "batch length"],
        segment_ids: Int[Tensor, "batch length"] | None = None,
        mask: Bool[Tensor, "batch length"] | None = None,
    ) -> Float[Tensor, "batch num_classes"]:
        encoded = self.bert(token_ids, segment_ids, mask)
        pooled = self.pooler(encoded)
        pooled = self.dropout(pooled)
        return self.output(pooled)


def best_span(
    start_logits: Float[Tensor, " length"],
    end_logits: Float[Tensor, " length"],
    segment_ids: Int[Tensor, " length"],
    max_tokens: int,
) -> tuple[int, int]:
    st, en = start_logits.tolist(), end_logits.tolist()
    inside = [i for i, g in enumerate(segment_ids.tolist()) if g == 1][:-1]
    winner, top = (0, 0), st[0] + en[0]
    for i in inside:
        for j in inside:
            if i <= j and j - i + 1 <= max_tokens and st[i] + en[j] > top:
                top = st[i] + en[j]
                winner = (i, j)
    return winner
