"""Correct, from the bare weights in float64, with a dropout of its own and the last of any tie."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn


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


def affine(layer: nn.Module, x: Tensor) -> Tensor:
    return torch.einsum("...i,oi->...o", x.double(), layer.weight.double()) + layer.bias


def standardise(norm: nn.LayerNorm, x: Tensor) -> Tensor:
    centred = x - x.mean(-1, keepdim=True)
    spread = (centred.square().mean(-1, keepdim=True) + norm.eps).sqrt()
    return centred / spread * norm.weight + norm.bias


def gelu(x: Tensor) -> Tensor:
    return x * (1 + torch.erf(x / math.sqrt(2))) / 2


def thin(module: nn.Module, x: Tensor) -> Tensor:
    if not module.training:
        return x
    keep = 1 - module.dropout.p
    coins = torch.rand(x.shape[::-1], device=x.device)
    return x * (coins < keep).permute(*reversed(range(x.dim()))) / keep


def pool(pooler: nn.Module, hidden: Tensor) -> Tensor:
    return 2 * torch.sigmoid(2 * affine(pooler.dense, hidden)).select(1, 0) - 1


class Embeddings(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.tokens = nn.Embedding(config.vocab_size, config.d_model)
        self.segments = nn.Embedding(2, config.d_model)
        self.positions = nn.Embedding(config.max_length, config.d_model)
        self.norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, token_ids: Tensor, segment_ids: Tensor | None = None) -> Tensor:
        total = self.tokens.weight[token_ids].double() + self.positions.weight[: token_ids.size(1)]
        total = total + self.segments.weight[0 if segment_ids is None else segment_ids]
        return thin(self, standardise(self.norm, total)).to(self.norm.weight.dtype)


class BertLayer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(config.d_model, config.num_heads, batch_first=True)
        self.attention_norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.expand = nn.Linear(config.d_model, config.d_ff)
        self.contract = nn.Linear(config.d_ff, config.d_model)
        self.output_norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        attention, wide = self.attention, x.double()
        packed = wide @ attention.in_proj_weight.double().T + attention.in_proj_bias
        q, k, v = packed.unflatten(-1, (3, attention.num_heads, -1)).unbind(2)
        scores = torch.einsum("bqhd,bkhd->bhqk", q, k) * q.size(-1) ** -0.5
        if mask is not None:
            scores = torch.where(mask[:, None, None], scores, -math.inf)
        found = torch.einsum("bhqk,bkhd->bqhd", scores.softmax(-1), v).flatten(2)
        wide = standardise(
            self.attention_norm, thin(self, affine(attention.out_proj, found)) + wide
        )
        update = affine(self.contract, gelu(affine(self.expand, wide)))
        return standardise(self.output_norm, thin(self, update) + wide).to(x.dtype)


class Bert(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.embeddings = Embeddings(config)
        self.layers = nn.ModuleList(BertLayer(config) for _ in range(config.num_layers))

    def forward(
        self, token_ids: Tensor, segment_ids: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        states = [self.embeddings(token_ids, segment_ids=segment_ids)]
        for depth in range(len(self.layers)):
            states.append(self.layers[depth](states[depth], mask=mask))
        return states[-1]


class Pooler(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dense = nn.Linear(config.d_model, config.d_model)

    def forward(self, hidden: Tensor) -> Tensor:
        return pool(self, hidden).to(hidden.dtype)


class MaskedWordHead(nn.Module):
    def __init__(self, config: Config, tokens: nn.Embedding) -> None:
        super().__init__()
        self.dense = nn.Linear(config.d_model, config.d_model)
        self.norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.tokens = tokens
        self.bias = nn.Parameter(torch.zeros(config.vocab_size))

    def forward(self, hidden: Tensor) -> Tensor:
        vectors = standardise(self.norm, gelu(affine(self.dense, hidden)))
        return ((vectors.unsqueeze(-2) * self.tokens.weight).sum(-1) + self.bias).to(hidden.dtype)


class NextSentenceHead(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.pooler = Pooler(config)
        self.output = nn.Linear(config.d_model, 2)

    def forward(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        logits = affine(self.output, pool(self.pooler, hidden)).to(hidden.dtype)
        return logits, torch.sigmoid(logits[:, 0] - logits[:, 1])


class Classifier(nn.Module):
    def __init__(self, config: Config, num_classes: int, dropout: float = 0.1) -> None:
        super().__init__()
        self.bert = Bert(config)
        self.pooler = Pooler(config)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(config.d_model, num_classes)

    def forward(
        self, token_ids: Tensor, segment_ids: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        x = self.bert.embeddings(token_ids, segment_ids)
        for block in self.bert.layers:
            x = block(x, mask)
        return affine(self.output, thin(self, pool(self.pooler, x))).to(x.dtype)


def best_span(
    start_logits: Tensor, end_logits: Tensor, segment_ids: Tensor, max_tokens: int
) -> tuple[int, int]:
    starts, ends = (each.double().log_softmax(0).tolist() for each in (start_logits, end_logits))
    first, count = int(segment_ids.argmax()), int(segment_ids.sum()) - 1
    options = [(starts[0] + ends[0], 0, 0)]
    for end in range(first, first + count):
        start = max(range(max(first, end - max_tokens + 1), end + 1), key=starts.__getitem__)
        options.append((starts[start] + ends[end], start, end))
    return max(options)[1:]
