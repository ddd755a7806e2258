from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn


@dataclass(frozen=True)
class Config:
    vocab_size: int
    context: int
    d_model: int
    num_heads: int
    num_blocks: int
    dropout: float = 0.0


def cache_mask(new, past):
    return torch.ones(new, past + new, dtype=torch.bool).tril(diagonal=past)


class CausalSelfAttention(nn.Module):
    def __init__(self, d_model, num_heads):
        super().__init__()
        self.num_heads = num_heads
        self.qkv_proj = nn.Linear(d_model, 3 * d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(self, x, cache=None):
        B, T, C = x.shape
        qkv = self.qkv_proj(x).view(B, T, 3, self.num_heads, C // self.num_heads)
        q, k, v = qkv.permute(2, 0, 3, 1, 4)
        if cache is not None:
            k = torch.cat([cache[0], k], dim=2)
            v = torch.cat([cache[1], v], dim=2)
        mask = cache_mask(T, k.size(2) - T).to(x.device)
        y = F.scaled_dot_product_attention(q, k, v, attn_mask=mask)
        y = y.transpose(1, 2).reshape(B, T, C)
        return self.out_proj(y), (k, v)


class Block(nn.Module):
    def __init__(self, d_model, num_heads, dropout=0.0):
        super().__init__()
        self.attention_norm = nn.LayerNorm(d_model)
        self.attention = CausalSelfAttention(d_model, num_heads)
        self.mlp_norm = nn.LayerNorm(d_model)
        self.mlp = nn.Sequential(nn.Linear(d_model, 4 * d_model), nn.GELU(approximate="tanh"), nn.Linear(4 * d_model, d_model))
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, cache=None):
        att, kv = self.attention(self.attention_norm(x), cache)
        x = x + self.dropout(att)
        x = x + self.dropout(self.mlp(self.mlp_norm(x)))
        return x, kv


class Embeddings(nn.Module):
    def __init__(self, vocab_size, context, d_model):
        super().__init__()
        self.context = context
        self.tokens = nn.Embedding(vocab_size, d_model)
        self.positions = nn.Embedding(context, d_model)
        nn.init.normal_(self.tokens.weight, std=0.02)
        nn.init.normal_(self.positions.weight, std=0.02)

    def forward(self, token_ids, past=0):
        stop = past + token_ids.size(1)
        if stop > self.context:
            raise ValueError("too many tokens for the context")
        return self.tokens(token_ids) + self.positions.weight[past:stop]


class GPT(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.embeddings = Embeddings(config.vocab_size, config.context, config.d_model)
        self.blocks = nn.ModuleList((Block(config.d_model, config.num_heads, config.dropout) for _ in range(config.num_blocks)))
        self.final_norm = nn.LayerNorm(config.d_model)

    def forward(self, token_ids, cache=None):
        past = 0 if cache is None else cache[0][0].size(2)
        h = self.embeddings(token_ids, past)
        kvs = []
        for i, block in enumerate(self.blocks):
            h, kv = block(h, None if cache is None else cache[i])
            kvs.append(kv)
        return self.final_norm(h) @ self.embeddings.tokens.weight.T, kvs


def next_token_loss(logits, token_ids):
    preds = logits[:, :-1].reshape(-1, logits.size(-1))
    gold = token_ids[:, 1:].reshape(-1)
    return F.cross_entropy(preds, gold)


def generate(model, prompt, max_new_tokens):
    out, feed, cache = prompt.clone(), prompt, None
    with torch.no_grad():
        for _ in range(max_new_tokens):
            logits, cache = model(feed, cache)
            feed = logits[:, -1].argmax(-1, keepdim=True)
            out = torch.cat([out, feed], dim=1)
    return out


def count_parameters(config):
    d = config.d_model
    emb = (config.vocab_size + config.context) * d
    attn = 4 * d * d + 4 * d
    mlp = 8 * d * d + 5 * d
    return emb + config.num_blocks * (attn + mlp + 4 * d) + 2 * d
