# Generated from the handout.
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
        B, T = token_ids.shape
        if segment_ids is None:
            segment_ids = torch.zeros_like(token_ids)
        pos = torch.arange(T, device=token_ids.device)
        x = self.tokens(token_ids) + self.positions(pos)
        x = x + self.segments(segment_ids)
        return self.dropout(self.norm(x))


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
        pad = None if mask is None else ~mask
        kv = x if pad is None else x.masked_fill(pad.unsqueeze(-1), 0.0)
        y, _ = self.attention(x, kv, kv, key_padding_mask=pad, need_weights=False)
        x = self.attention_norm(x + self.dropout(y))
        y = self.contract(F.gelu(self.expand(x)))
        x = self.output_norm(x + self.dropout(y))
        return x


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
        x = self.embeddings(token_ids, segment_ids)
        for block in self.layers:
            x = block(x, mask)
        return x


class Pooler(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dense = nn.Linear(config.d_model, config.d_model)

    def forward(
        self, hidden: Float[Tensor, "batch length d_model"]
    ) -> Float[Tensor, "batch d_model"]:
        x = hidden[:, 0, :]
        return torch.tanh(self.dense(x))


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
        x = F.gelu(self.dense(hidden))
        x = self.norm(x)
        logits = F.linear(x, self.tokens.weight, self.bias)
        return logits


class NextSentenceHead(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.pooler = Pooler(config)
        self.output = nn.Linear(config.d_model, 2)

    def forward(
        self, hidden: Float[Tensor, "batch length d_model"]
    ) -> tuple[Float[Tensor, "batch 2"], Float[Tensor, " batch"]]:
        logits = self.output(self.pooler(hidden))
        probs = F.softmax(logits, dim=-1)
        return logits, probs[:, 0]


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
        x = self.bert(token_ids, segment_ids, mask)
        x = self.pooler(x)
        x = self.dropout(x)
        return self.output(x)


def best_span(
    start_logits: Float[Tensor, " length"],
    end_logits: Float[Tensor, " length"],
    segment_ids: Int[Tensor, " length"],
    max_tokens: int,
) -> tuple[int, int]:
    T = start_logits.size(0)
    idx = torch.arange(T, device=start_logits.device)
    para = segment_ids == 1
    para = para & (idx < idx[para].max())
    scores = start_logits.view(T, 1) + end_logits.view(1, T)
    n = idx.view(1, T) - idx.view(T, 1) + 1
    ok = para.view(T, 1) & para.view(1, T) & (n >= 1) & (n <= max_tokens)
    ok[0, 0] = True
    scores = scores.masked_fill(~ok, float("-inf"))
    k = scores.argmax().item()
    return k // T, k % T
