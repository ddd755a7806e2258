import math
from dataclasses import dataclass

import torch
from torch import nn


@dataclass(frozen=True)
class Config:
    vocab_size: int = 30522
    max_length: int = 512
    d_model: int = 768
    num_heads: int = 12
    d_ff: int = 3072
    num_layers: int = 12
    dropout: float = 0.1
    norm_eps: float = 1e-12


class Embeddings(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.tokens = nn.Embedding(config.vocab_size, config.d_model)
        self.segments = nn.Embedding(2, config.d_model)
        self.positions = nn.Embedding(config.max_length, config.d_model)
        self.norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, token_ids, segment_ids=None):
        batch, length = token_ids.shape
        if segment_ids is None:
            segment_ids = token_ids.new_zeros(batch, length)
        position_ids = torch.arange(length, device=token_ids.device)
        total = self.tokens(token_ids)
        total = total + self.segments(segment_ids)
        total = total + self.positions(position_ids).unsqueeze(0)
        total = self.norm(total)
        return self.dropout(total)


def gelu(z):
    return 0.5 * z * (1 + torch.erf(z / math.sqrt(2)))


class BertLayer(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.attention = nn.MultiheadAttention(config.d_model, config.num_heads, batch_first=True)
        self.attention_norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.expand = nn.Linear(config.d_model, config.d_ff)
        self.contract = nn.Linear(config.d_ff, config.d_model)
        self.output_norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x, mask=None):
        padding = None
        if mask is not None:
            padding = torch.logical_not(mask)
        attended = self.attention(x, x, x, key_padding_mask=padding)[0]
        attended = self.dropout(attended)
        middle = self.attention_norm(x + attended)
        wide = gelu(self.expand(middle))
        narrow = self.contract(wide)
        narrow = self.dropout(narrow)
        return self.output_norm(middle + narrow)


class Bert(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.embeddings = Embeddings(config)
        self.layers = nn.ModuleList((BertLayer(config) for _ in range(config.num_layers)))

    def forward(self, token_ids, segment_ids=None, mask=None):
        states = self.embeddings(token_ids, segment_ids=segment_ids)
        for i in range(len(self.layers)):
            states = self.layers[i](states, mask=mask)
        return states


class Pooler(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.dense = nn.Linear(config.d_model, config.d_model)

    def forward(self, hidden):
        cls_vector = hidden[:, 0, :]
        projected = self.dense(cls_vector)
        return projected.tanh()


class MaskedWordHead(nn.Module):
    def __init__(self, config, tokens):
        super().__init__()
        self.dense = nn.Linear(config.d_model, config.d_model)
        self.norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.tokens = tokens
        self.bias = nn.Parameter(torch.zeros(config.vocab_size))

    def forward(self, hidden):
        features = self.dense(hidden)
        features = gelu(features)
        features = self.norm(features)
        word_scores = features @ self.tokens.weight.T
        return word_scores + self.bias


class NextSentenceHead(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.pooler = Pooler(config)
        self.output = nn.Linear(config.d_model, 2)

    def forward(self, hidden):
        summary = self.pooler(hidden)
        logits = self.output(summary)
        probs = torch.softmax(logits, dim=1)
        is_next = probs[:, 0]
        return logits, is_next


class Classifier(nn.Module):
    def __init__(self, config, num_classes, dropout=0.1):
        super().__init__()
        self.bert = Bert(config)
        self.pooler = Pooler(config)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(config.d_model, num_classes)

    def forward(self, token_ids, segment_ids=None, mask=None):
        encoded = self.bert(token_ids, segment_ids=segment_ids, mask=mask)
        pooled = self.pooler(encoded)
        pooled = self.dropout(pooled)
        return self.output(pooled)


def paragraph_bounds(segment_ids):
    places = [p for p, segment in enumerate(segment_ids.tolist()) if segment == 1]
    return places[0], places[-1]


def best_span(start_logits, end_logits, segment_ids, max_tokens):
    starts = start_logits.tolist()
    ends = end_logits.tolist()
    first, closing = paragraph_bounds(segment_ids)
    answer = (0, 0)
    best_score = starts[0] + ends[0]
    for i in range(first, closing):
        for j in range(i, min(i + max_tokens, closing)):
            score = starts[i] + ends[j]
            if score > best_score:
                best_score = score
                answer = (i, j)
    return answer
