"""Correct, one row or span at a time, with padding cut out of the keys and no mask for torch."""

from dataclasses import dataclass

import torch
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


def drop(module: nn.Module, x: Tensor) -> Tensor:
    return F.dropout(x, module.dropout.p, training=module.training)


class Embeddings(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.tokens = nn.Embedding(config.vocab_size, config.d_model)
        self.segments = nn.Embedding(2, config.d_model)
        self.positions = nn.Embedding(config.max_length, config.d_model)
        self.norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, token_ids: Tensor, segment_ids: Tensor | None = None) -> Tensor:
        rows = []
        for number, ids in enumerate(token_ids):
            segments = ids * 0 if segment_ids is None else segment_ids[number]
            row = self.positions(torch.tensor(list(range(len(ids))), device=ids.device))
            row += self.segments(segments)
            row += self.tokens(ids)
            rows.append(drop(self, self.norm(row)))
        return torch.stack(rows)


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
        rows = []
        for number, row in enumerate(x):
            real = row if mask is None else row[mask[number]]
            rows.append(self.attention(row, real, real, need_weights=False)[0])
        x = self.attention_norm(drop(self, torch.stack(rows)) + x)
        network = nn.Sequential(self.expand, nn.GELU(), self.contract)
        return self.output_norm(drop(self, network(x)) + x)


class Bert(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.embeddings = Embeddings(config)
        self.layers = nn.ModuleList(BertLayer(config) for _ in range(config.num_layers))

    def forward(
        self, token_ids: Tensor, segment_ids: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        if mask is None:
            mask = torch.ones_like(token_ids, dtype=torch.bool)
        if segment_ids is None:
            segment_ids = torch.zeros_like(token_ids)
        x = self.embeddings.forward(token_ids, segment_ids)
        for block in self.layers:
            x = block.forward(x, mask)
        return x


class Pooler(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dense = nn.Linear(config.d_model, config.d_model)

    def forward(self, hidden: Tensor) -> Tensor:
        return torch.stack([self.dense(row[0]).tanh() for row in hidden])


class MaskedWordHead(nn.Module):
    def __init__(self, config: Config, tokens: nn.Embedding) -> None:
        super().__init__()
        self.dense = nn.Linear(config.d_model, config.d_model)
        self.norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.tokens = tokens
        self.bias = nn.Parameter(torch.zeros(config.vocab_size))

    def forward(self, hidden: Tensor) -> Tensor:
        vectors = self.norm(nn.GELU()(self.dense(hidden)))
        table = self.tokens(torch.arange(self.tokens.num_embeddings, device=hidden.device))
        return F.linear(vectors, table, self.bias)


class NextSentenceHead(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.pooler = Pooler(config)
        self.output = nn.Linear(config.d_model, 2)

    def forward(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        logits = torch.cat([self.output(self.pooler(row[None])) for row in hidden])
        return logits, 1 - logits.log_softmax(-1)[:, 1].exp()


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
        encoded = self.bert(token_ids=token_ids, mask=mask, segment_ids=segment_ids)
        return torch.stack([self.output(drop(self, row)) for row in self.pooler(encoded[:, :1])])


def best_span(
    start_logits: Tensor, end_logits: Tensor, segment_ids: Tensor, max_tokens: int
) -> tuple[int, int]:
    length = len(segment_ids)
    usable = [n + 1 < length and segment_ids[n] == segment_ids[n + 1] == 1 for n in range(length)]
    answer, record = (0, 0), start_logits[0] + end_logits[0]
    for start in range(length):
        for end in range(start, length):
            if end - start < max_tokens and usable[start] and usable[end]:
                score = start_logits[start] + end_logits[end]
                if score > record:
                    answer, record = (start, end), score
    return answer
