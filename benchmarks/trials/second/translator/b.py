# Generated from the handout.
import math

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn


class Attention(nn.Module):
    def __init__(self, d_model: int, num_heads: int) -> None:
        super().__init__()
        self.heads = nn.MultiheadAttention(d_model, num_heads, batch_first=True)

    def forward(
        self,
        x: Float[Tensor, "batch queries d_model"],
        context: Float[Tensor, "batch keys d_model"],
        mask: Bool[Tensor, "batch keys"] | None = None,
        causal: bool = False,
    ) -> Float[Tensor, "batch queries d_model"]:
        future = None
        if causal:
            future = nn.Transformer.generate_square_subsequent_mask(x.shape[1], x.device).isinf()
        ignored = None if mask is None else ~mask  # for torch, True means the opposite
        output, _ = self.heads(
            x, context, context, ignored, need_weights=False, attn_mask=future, is_causal=causal
        )
        return output


class LayerNorm(nn.Module):
    def __init__(self, d_model: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch d_model"]:
        var, mu = torch.var_mean(x, -1, unbiased=False, keepdim=True)
        return (x - mu) * (var + self.eps).rsqrt() * self.weight + self.bias


class FeedForward(nn.Module):
    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__()
        self.up = nn.Linear(d_model, d_ff)
        self.down = nn.Linear(d_ff, d_model)

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch d_model"]:
        return self.down(self.up(x).relu())


class InputEmbedding(nn.Module):
    def __init__(self, vocab_size: int, d_model: int, max_length: int, dropout: float) -> None:
        super().__init__()
        self.d_model = d_model
        self.tokens = nn.Embedding(vocab_size, d_model)
        self.positions = nn.Embedding(max_length, d_model)
        self.dropout = nn.Dropout(dropout)
        nn.init.normal_(self.tokens.weight, std=d_model**-0.5)
        nn.init.normal_(self.positions.weight, std=0.5)

    def forward(self, ids: Int[Tensor, "batch length"]) -> Float[Tensor, "batch length d_model"]:
        return self.dropout(self.tokens(ids) * self.d_model**0.5 + self.positions.weight[: ids.size(1)])


class EncoderLayer(nn.Module):
    def __init__(self, d_model: int, num_heads: int, d_ff: int, dropout: float) -> None:
        super().__init__()
        self.self_norm = LayerNorm(d_model)
        self.self_attention = Attention(d_model, num_heads)
        self.feed_norm = LayerNorm(d_model)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, x: Float[Tensor, "batch source d_model"], source_mask: Bool[Tensor, "batch source"]
    ) -> Float[Tensor, "batch source d_model"]:
        x = x + self.dropout(self.self_attention(h := self.self_norm(x), h, source_mask))
        y = x + self.dropout(self.feed_forward(self.feed_norm(x)))
        return y


class DecoderLayer(nn.Module):
    def __init__(self, d_model: int, num_heads: int, d_ff: int, dropout: float) -> None:
        super().__init__()
        self.self_norm = LayerNorm(d_model)
        self.self_attention = Attention(d_model, num_heads)
        self.cross_norm = LayerNorm(d_model)
        self.cross_attention = Attention(d_model, num_heads)
        self.feed_norm = LayerNorm(d_model)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self,
        x: Float[Tensor, "batch target d_model"],
        memory: Float[Tensor, "batch source d_model"],
        source_mask: Bool[Tensor, "batch source"],
    ) -> Float[Tensor, "batch target d_model"]:
        for norm, f in (
            (self.self_norm, lambda h: self.self_attention(h, h, causal=True)),
            (self.cross_norm, lambda h: self.cross_attention(h, memory, source_mask)),
            (self.feed_norm, self.feed_forward),
        ):
            x = x + self.dropout(f(norm(x)))
        return x


class Generator(nn.Module):
    def __init__(self, d_model: int, vocab_size: int) -> None:
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch vocab"]:
        return self.proj(x).log_softmax(-1)


class Transformer(nn.Module):
    def __init__(
        self,
        source_vocab: int,
        target_vocab: int,
        pad_id: int,
        num_layers: int = 6,
        d_model: int = 256,
        num_heads: int = 8,
        d_ff: int = 1024,
        dropout: float = 0.1,
        max_length: int = 128,
    ) -> None:
        super().__init__()
        sizes = d_model, num_heads, d_ff, dropout
        self.pad_id = pad_id
        self.source_embedding = InputEmbedding(source_vocab, d_model, max_length, dropout)
        self.target_embedding = InputEmbedding(target_vocab, d_model, max_length, dropout)
        self.encoder_layers = nn.ModuleList(EncoderLayer(*sizes) for _ in range(num_layers))
        self.decoder_layers = nn.ModuleList(DecoderLayer(*sizes) for _ in range(num_layers))
        self.encoder_norm = LayerNorm(d_model)
        self.decoder_norm = LayerNorm(d_model)
        self.generator = Generator(d_model, target_vocab)
        self.generator.proj.weight = self.target_embedding.tokens.weight  # one table serves both

    def encode(
        self, source: Int[Tensor, "batch source"]
    ) -> tuple[Float[Tensor, "batch source d_model"], Bool[Tensor, "batch source"]]:
        h, m = self.source_embedding(source), source.ne(self.pad_id)
        for enc in self.encoder_layers:
            h = enc(h, m)
        return self.encoder_norm(h), m

    def decode(
        self,
        target: Int[Tensor, "batch target"],
        memory: Float[Tensor, "batch source d_model"],
        source_mask: Bool[Tensor, "batch source"],
    ) -> Float[Tensor, "batch target d_model"]:
        h = self.target_embedding(target)
        for dec in self.decoder_layers:
            h = dec(h, memory, source_mask)
        return self.decoder_norm(h)

    def forward(
        self, source: Int[Tensor, "batch source"], target: Int[Tensor, "batch target"]
    ) -> Float[Tensor, "batch target vocab"]:
        return self.generator(self.decode(target, *self.encode(source)))


def shift_right(labels: Int[Tensor, "batch length"], bos_id: int) -> Int[Tensor, "batch length"]:
    return torch.cat([labels.new_full((len(labels), 1), bos_id), labels[:, :-1]], 1)


def smoothed_loss(
    log_probs: Float[Tensor, "batch length vocab"],
    labels: Int[Tensor, "batch length"],
    pad_id: int,
    smoothing: float,
) -> Float[Tensor, ""]:
    nll = -log_probs.gather(-1, labels[..., None]).squeeze(-1)
    q = (1 - smoothing) * nll - smoothing * torch.einsum("blv->bl", log_probs) / log_probs.size(-1)
    return q[labels.ne(pad_id)].mean()


def train_step(
    model: "Transformer",
    optimizer: torch.optim.Optimizer,
    source: Int[Tensor, "batch source"],
    labels: Int[Tensor, "batch target"],
    bos_id: int,
    smoothing: float,
) -> float:
    model.train().zero_grad()
    loss = smoothed_loss(model(source, shift_right(labels, bos_id)), labels, model.pad_id, smoothing)
    loss.backward()
    optimizer.step()
    return float(loss.detach())


def translate(
    model: "Transformer",
    source: Int[Tensor, "batch source"],
    bos_id: int,
    eos_id: int,
    max_new_tokens: int,
) -> list[list[int]]:
    with torch.no_grad():
        enc, ys = model.eval().encode(source), source.new_full((len(source), 1), bos_id)
        while ys.size(1) <= max_new_tokens and not ys[:, 1:].eq(eos_id).any(1).all():
            ys = torch.cat([ys, model.generator(model.decode(ys, *enc)[:, -1:]).argmax(-1)], 1)
    return [r[: r.index(eos_id)] if eos_id in r else r for r in ys[:, 1:].tolist()]
