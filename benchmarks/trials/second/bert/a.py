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
        length = token_ids.shape[1]
        if segment_ids is None:
            segment_ids = torch.zeros_like(token_ids)
        position_ids = torch.arange(length, device=token_ids.device)
        token_vectors = self.tokens(token_ids)
        segment_vectors = self.segments(segment_ids)
        position_vectors = self.positions(position_ids)
        total = token_vectors + segment_vectors + position_vectors
        normalised = self.norm(total)
        return self.dropout(normalised)


def to_torch_mask(mask):
    if mask is None:
        return None
    return torch.logical_not(mask)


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
        padding = to_torch_mask(mask)
        attended, weights = self.attention(x, x, x, key_padding_mask=padding)
        attended = self.dropout(attended)
        first_sum = x + attended
        h = self.attention_norm(first_sum)
        wide = self.expand(h)
        activated = F.gelu(wide)
        narrow = self.contract(activated)
        narrow = self.dropout(narrow)
        second_sum = h + narrow
        return self.output_norm(second_sum)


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
        embedded = self.embeddings(token_ids, segment_ids)
        hidden = embedded
        for layer in self.layers:
            hidden = layer(hidden, mask)
        return hidden


class Pooler(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dense = nn.Linear(config.d_model, config.d_model)

    def forward(
        self, hidden: Float[Tensor, "batch length d_model"]
    ) -> Float[Tensor, "batch d_model"]:
        cls_vector = hidden[:, 0, :]
        projected = self.dense(cls_vector)
        pooled = torch.tanh(projected)
        return pooled


def score_words(vectors, table):
    columns = table.transpose(0, 1)
    return torch.matmul(vectors, columns)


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
        features = self.dense(hidden)
        features = F.gelu(features)
        features = self.norm(features)
        table = self.tokens.weight
        scores = score_words(features, table)
        logits = scores + self.bias
        return logits


class NextSentenceHead(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.pooler = Pooler(config)
        self.output = nn.Linear(config.d_model, 2)

    def forward(
        self, hidden: Float[Tensor, "batch length d_model"]
    ) -> tuple[Float[Tensor, "batch 2"], Float[Tensor, " batch"]]:
        summary = self.pooler(hidden)
        logits = self.output(summary)
        probabilities = torch.softmax(logits, dim=1)
        is_next = probabilities[:, 0]
        return logits, is_next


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
        sentence_vector = self.pooler(encoded)
        dropped = self.dropout(sentence_vector)
        class_logits = self.output(dropped)
        return class_logits


def paragraph_positions(segment_ids):
    segments = segment_ids.tolist()
    positions = []
    for index in range(len(segments)):
        if segments[index] == 1:
            positions.append(index)
    return positions[:-1]


def best_span(
    start_logits: Float[Tensor, " length"],
    end_logits: Float[Tensor, " length"],
    segment_ids: Int[Tensor, " length"],
    max_tokens: int,
) -> tuple[int, int]:
    starts = start_logits.tolist()
    ends = end_logits.tolist()
    paragraph = paragraph_positions(segment_ids)
    best_score = starts[0] + ends[0]
    best = (0, 0)
    for start in paragraph:
        for end in paragraph:
            size = end - start + 1
            if size < 1 or size > max_tokens:
                continue
            score = starts[start] + ends[end]
            if score > best_score:
                best_score = score
                best = (start, end)
    return best
