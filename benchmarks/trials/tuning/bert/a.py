from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional as F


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
        if segment_ids is None:
            segment_ids = torch.zeros_like(token_ids)
        pos = torch.arange(token_ids.size(1), device=token_ids.device)
        x = self.tokens(token_ids) + self.segments(segment_ids) + self.positions(pos)
        return self.dropout(self.norm(x))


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
        pad = None if mask is None else ~mask
        att, _ = self.attention(x, x, x, key_padding_mask=pad, need_weights=False)
        h = self.attention_norm(x + self.dropout(att))
        ff = self.contract(F.gelu(self.expand(h)))
        return self.output_norm(h + self.dropout(ff))


class Bert(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.embeddings = Embeddings(config)
        self.layers = nn.ModuleList((BertLayer(config) for _ in range(config.num_layers)))

    def forward(self, token_ids, segment_ids=None, mask=None):
        x = self.embeddings(token_ids, segment_ids)
        for layer in self.layers:
            x = layer(x, mask)
        return x


class Pooler(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.dense = nn.Linear(config.d_model, config.d_model)

    def forward(self, hidden):
        return torch.tanh(self.dense(hidden[:, 0]))


class MaskedWordHead(nn.Module):
    def __init__(self, config, tokens):
        super().__init__()
        self.dense = nn.Linear(config.d_model, config.d_model)
        self.norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.tokens = tokens
        self.bias = nn.Parameter(torch.zeros(config.vocab_size))

    def forward(self, hidden):
        z = self.norm(F.gelu(self.dense(hidden)))
        return F.linear(z, self.tokens.weight, self.bias)


class NextSentenceHead(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.pooler = Pooler(config)
        self.output = nn.Linear(config.d_model, 2)

    def forward(self, hidden):
        logits = self.output(self.pooler(hidden))
        return logits, logits.softmax(-1)[:, 0]


class Classifier(nn.Module):
    def __init__(self, config, num_classes, dropout=0.1):
        super().__init__()
        self.bert = Bert(config)
        self.pooler = Pooler(config)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(config.d_model, num_classes)

    def forward(self, token_ids, segment_ids=None, mask=None):
        h = self.bert(token_ids, segment_ids, mask)
        return self.output(self.dropout(self.pooler(h)))


def best_span(start_logits, end_logits, segment_ids, max_tokens):
    n = len(segment_ids)
    idx = torch.arange(n, device=segment_ids.device)
    inside = segment_ids == 1
    inside[idx[inside].max()] = False
    width = idx[None, :] - idx[:, None] + 1
    ok = inside[:, None] & inside[None, :] & (width >= 1) & (width <= max_tokens)
    ok[0, 0] = True
    scores = start_logits[:, None] + end_logits[None, :]
    best = scores.masked_fill(~ok, float("-inf")).argmax().item()
    return best // n, best % n
