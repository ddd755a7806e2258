import math

import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self, d_model, num_heads):
        super().__init__()
        self.heads = nn.MultiheadAttention(d_model, num_heads, batch_first=True)

    def forward(self, x, context, mask=None, causal=False):
        future = None
        if causal:
            future = nn.Transformer.generate_square_subsequent_mask(x.shape[1], x.device).isinf()
        ignored = None if mask is None else ~mask
        output, _ = self.heads(x, context, context, ignored, need_weights=False, attn_mask=future, is_causal=causal)
        return output


class LayerNorm(nn.Module):
    def __init__(self, d_model, eps=1e-05):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))

    def forward(self, x):
        mu = x.mean(-1, keepdim=True)
        var = x.var(-1, keepdim=True, unbiased=False)
        return self.weight * (x - mu) / torch.sqrt(var + self.eps) + self.bias


class FeedForward(nn.Module):
    def __init__(self, d_model, d_ff):
        super().__init__()
        self.up = nn.Linear(d_model, d_ff)
        self.down = nn.Linear(d_ff, d_model)

    def forward(self, x):
        return self.down(torch.relu(self.up(x)))


class InputEmbedding(nn.Module):
    def __init__(self, vocab_size, d_model, max_length, dropout):
        super().__init__()
        self.d_model = d_model
        self.tokens = nn.Embedding(vocab_size, d_model)
        self.positions = nn.Embedding(max_length, d_model)
        self.dropout = nn.Dropout(dropout)
        nn.init.normal_(self.tokens.weight, std=d_model ** (-0.5))
        nn.init.normal_(self.positions.weight, std=0.5)

    def forward(self, ids):
        pos = torch.arange(ids.size(1), device=ids.device)
        return self.dropout(self.tokens(ids) * math.sqrt(self.d_model) + self.positions(pos))


class EncoderLayer(nn.Module):
    def __init__(self, d_model, num_heads, d_ff, dropout):
        super().__init__()
        self.self_norm = LayerNorm(d_model)
        self.self_attention = Attention(d_model, num_heads)
        self.feed_norm = LayerNorm(d_model)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, source_mask):
        h = self.self_norm(x)
        x = x + self.dropout(self.self_attention(h, h, source_mask))
        return x + self.dropout(self.feed_forward(self.feed_norm(x)))


class DecoderLayer(nn.Module):
    def __init__(self, d_model, num_heads, d_ff, dropout):
        super().__init__()
        self.self_norm = LayerNorm(d_model)
        self.self_attention = Attention(d_model, num_heads)
        self.cross_norm = LayerNorm(d_model)
        self.cross_attention = Attention(d_model, num_heads)
        self.feed_norm = LayerNorm(d_model)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, memory, source_mask):
        y = self.self_norm(x)
        x = x + self.dropout(self.self_attention(y, y, causal=True))
        x = x + self.dropout(self.cross_attention(self.cross_norm(x), memory, source_mask))
        y = self.feed_norm(x)
        return x + self.dropout(self.feed_forward(y))


class Generator(nn.Module):
    def __init__(self, d_model, vocab_size):
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x):
        return self.proj(x).log_softmax(dim=-1)


class Transformer(nn.Module):
    def __init__(self, source_vocab, target_vocab, pad_id, num_layers=6, d_model=256, num_heads=8, d_ff=1024, dropout=0.1, max_length=128):
        super().__init__()
        sizes = (d_model, num_heads, d_ff, dropout)
        self.pad_id = pad_id
        self.source_embedding = InputEmbedding(source_vocab, d_model, max_length, dropout)
        self.target_embedding = InputEmbedding(target_vocab, d_model, max_length, dropout)
        self.encoder_layers = nn.ModuleList((EncoderLayer(*sizes) for _ in range(num_layers)))
        self.decoder_layers = nn.ModuleList((DecoderLayer(*sizes) for _ in range(num_layers)))
        self.encoder_norm = LayerNorm(d_model)
        self.decoder_norm = LayerNorm(d_model)
        self.generator = Generator(d_model, target_vocab)
        self.generator.proj.weight = self.target_embedding.tokens.weight

    def encode(self, source):
        keep = source != self.pad_id
        h = self.source_embedding(source)
        for layer in self.encoder_layers:
            h = layer(h, keep)
        return self.encoder_norm(h), keep

    def decode(self, target, memory, source_mask):
        h = self.target_embedding(target)
        for layer in self.decoder_layers:
            h = layer(h, memory, source_mask)
        return self.decoder_norm(h)

    def forward(self, source, target):
        return self.generator(self.decode(target, *self.encode(source)))


def shift_right(labels, bos_id):
    bos = torch.full_like(labels[:, :1], bos_id)
    return torch.cat([bos, labels[:, :-1]], dim=1)


def smoothed_loss(log_probs, labels, pad_id, smoothing):
    nll = -log_probs.gather(-1, labels.unsqueeze(-1)).squeeze(-1)
    uniform = -log_probs.mean(-1)
    per_token = (1 - smoothing) * nll + smoothing * uniform
    return per_token[labels != pad_id].mean()


def train_step(model, optimizer, source, labels, bos_id, smoothing):
    model.train()
    optimizer.zero_grad()
    out = model(source, shift_right(labels, bos_id))
    loss = smoothed_loss(out, labels, model.pad_id, smoothing)
    loss.backward()
    optimizer.step()
    return loss.item()


def translate(model, source, bos_id, eos_id, max_new_tokens):
    model.eval()
    ys = source.new_full((len(source), 1), bos_id)
    done = torch.zeros(len(source), dtype=torch.bool, device=source.device)
    with torch.no_grad():
        memory, mask = model.encode(source)
        for _ in range(max_new_tokens):
            nxt = model.generator(model.decode(ys, memory, mask)[:, -1]).argmax(-1)
            ys = torch.cat([ys, nxt[:, None]], dim=1)
            done |= nxt == eos_id
            if done.all():
                break
    rows = ys[:, 1:].tolist()
    return [r[: r.index(eos_id)] if eos_id in r else r for r in rows]
