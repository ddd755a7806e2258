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
        sequence_length = token_ids.size(dim=1)
        token_vectors = self.tokens(token_ids)
        position_vectors = self.positions.weight[:sequence_length]
        if segment_ids is None:
            segment_vectors = self.segments.weight[0]
        else:
            segment_vectors = self.segments(segment_ids)
        summed = token_vectors + segment_vectors + position_vectors
        normalised = self.norm(summed)
        return self.dropout(normalised)


def exact_gelu(values):
    normal_cdf = 0.5 * (1.0 + torch.erf(values / math.sqrt(2.0)))
    return values * normal_cdf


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
        is_padding = None
        visible = x
        if mask is not None:
            is_padding = torch.logical_not(mask)
            visible = torch.where(mask[:, :, None], x, torch.zeros_like(x))
        attended, _ = self.attention(
            query=x,
            key=visible,
            value=visible,
            key_padding_mask=is_padding,
        )
        after_attention = self.attention_norm(x + self.dropout(attended))
        expanded = exact_gelu(self.expand(after_attention))
        contracted = self.dropout(self.contract(expanded))
        return self.output_norm(after_attention + contracted)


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
        hidden_states = self.embeddings(token_ids=token_ids, segment_ids=segment_ids)
        layer_index = 0
        while layer_index < len(self.layers):
            hidden_states = self.layers[layer_index](hidden_states, mask=mask)
            layer_index += 1
        return hidden_states


class Pooler(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dense = nn.Linear(config.d_model, config.d_model)

    def forward(
        self, hidden: Float[Tensor, "batch length d_model"]
    ) -> Float[Tensor, "batch d_model"]:
        cls_vectors = hidden[:, 0]
        projected = self.dense(cls_vectors)
        return torch.tanh(projected)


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
        activated = exact_gelu(self.dense(hidden))
        transformed = self.norm(activated)
        word_scores = torch.matmul(transformed, self.tokens.weight.T)
        return word_scores + self.bias


class NextSentenceHead(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.pooler = Pooler(config)
        self.output = nn.Linear(config.d_model, 2)

    def forward(
        self, hidden: Float[Tensor, "batch length d_model"]
    ) -> tuple[Float[Tensor, "batch 2"], Float[Tensor, " batch"]]:
        pair_summary = self.pooler(hidden)
        logits = self.output(pair_summary)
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
        encoded = self.bert(token_ids=token_ids, segment_ids=segment_ids, mask=mask)
        pooled = self.pooler(encoded)
        regularised = self.dropout(pooled)
        return self.output(regularised)


def paragraph_positions(segment_ids):
    positions = []
    for position, segment in enumerate(segment_ids.tolist()):
        if segment == 1:
            positions.append(position)
    return positions[:-1]


def best_span(
    start_logits: Float[Tensor, " length"],
    end_logits: Float[Tensor, " length"],
    segment_ids: Int[Tensor, " length"],
    max_tokens: int,
) -> tuple[int, int]:
    paragraph = paragraph_positions(segment_ids)
    if len(paragraph) == 0:
        return 0, 0
    start_scores = start_logits.tolist()
    end_scores = end_logits.tolist()
    best_score = start_scores[0] + end_scores[0]
    best_pair = (0, 0)
    for start in paragraph:
        end = start
        while end <= paragraph[-1] and end - start < max_tokens:
            span_score = start_scores[start] + end_scores[end]
            if span_score > best_score:
                best_score = span_score
                best_pair = (start, end)
            end += 1
    return best_pair
