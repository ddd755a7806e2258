# Generated from the handout.
import math

import torch
import torch.nn.functional as F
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
        mu = x.mean(-1, keepdim=True)
        var = x.var(-1, keepdim=True, unbiased=False)
        x = (x - mu) / torch.sqrt(var + self.eps)
        return self.weight * x + self.bias


class FeedForward(nn.Module):
    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__()
        self.up = nn.Linear(d_model, d_ff)
        self.down = nn.Linear(d_ff, d_model)

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch d_model"]:
        x = self.up(x)
        x = F.relu(x)
        x = self.down(x)
        return x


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
        B, T = ids.shape
        pos = torch.arange(0, T, dtype=torch.long, device=ids.device)
        tok_emb = self.tokens(ids) * math.sqrt(self.d_model)  # (B, T, C)
        pos_emb = self.positions(pos)  # (T, C)
        return self.dropout(tok_emb + pos_emb)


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
        h = self.self_norm(x)
        x = x + self.dropout(self.self_attention(h, h, source_mask))
        x = x + self.dropout(self.feed_forward(self.feed_norm(x)))
        return x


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
        h = self.self_norm(x)
        x = x + self.dropout(self.self_attention(h, h, causal=True))
        h = self.cross_norm(x)
        x = x + self.dropout(self.cross_attention(h, memory, source_mask))
        h = self.feed_norm(x)
        x = x + self.dropout(self.feed_forward(h))
        return x


class Generator(nn.Module):
    def __init__(self, d_model: int, vocab_size: int) -> None:
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch vocab"]:
        logits = self.proj(x)
        return F.log_softmax(logits, dim=-1)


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
        mask = source != self.pad_id
        x = self.source_embedding(source)
        for block in self.encoder_layers:
            x = block(x, mask)
        x = self.encoder_norm(x)
        return x, mask

    def decode(
        self,
        target: Int[Tensor, "batch target"],
        memory: Float[Tensor, "batch source d_model"],
        source_mask: Bool[Tensor, "batch source"],
    ) -> Float[Tensor, "batch target d_model"]:
        x = self.target_embedding(target)
        for block in self.decoder_layers:
            x = block(x, memory, source_mask)
        x = self.decoder_norm(x)
        return x

    def forward(
        self, source: Int[Tensor, "batch source"], target: Int[Tensor, "batch target"]
    ) -> Float[Tensor, "batch target vocab"]:
        return self.generator(self.decode(target, *self.encode(source)))


def shift_right(labels: Int[Tensor, "batch length"], bos_id: int) -> Int[Tensor, "batch length"]:
    bos = torch.full_like(labels[:, :1], bos_id)
    return torch.cat((bos, labels[:, :-1]), dim=1)


def smoothed_loss(
    log_probs: Float[Tensor, "batch length vocab"],
    labels: Int[Tensor, "batch length"],
    pad_id: int,
    smoothing: float,
) -> Float[Tensor, ""]:
    B, T, V = log_probs.shape
    lp = log_probs.contiguous().view(B * T, V)
    y = labels.contiguous().view(B * T)
    nll = -lp.gather(1, y.unsqueeze(1)).squeeze(1)
    smooth = -lp.mean(dim=-1)
    loss = (1 - smoothing) * nll + smoothing * smooth
    keep = y != pad_id
    return (loss * keep).sum() / keep.sum()


def train_step(
    model: "Transformer",
    optimizer: torch.optim.Optimizer,
    source: Int[Tensor, "batch source"],
    labels: Int[Tensor, "batch target"],
    bos_id: int,
    smoothing: float,
) -> float:
    model.train()
    x = shift_right(labels, bos_id)
    lp = model(source, x)
    loss = smoothed_loss(lp, labels, model.pad_id, smoothing)
    optimizer.zero_grad(set_to_none=True)
    loss.backward()
    optimizer.step()
    return loss.item()


def translate(
    model: "Transformer",
    source: Int[Tensor, "batch source"],
    bos_id: int,
    eos_id: int,
    max_new_tokens: int,
) -> list[list[int]]:
    model.eval()
    B = source.size(0)
    idx = torch.full((B, 1), bos_id, dtype=torch.long, device=source.device)
    done = torch.zeros(B, dtype=torch.bool, device=source.device)
    with torch.no_grad():
        mem, mask = model.encode(source)
        for _ in range(max_new_tokens):
            x = model.decode(idx, mem, mask)
            idx_next = model.generator(x[:, -1, :]).argmax(dim=-1)
            idx = torch.cat((idx, idx_next.view(B, 1)), dim=1)
            done = done | (idx_next == eos_id)
            if done.all():
                break
    out = idx[:, 1:].tolist()
    return [r[: r.index(eos_id)] if eos_id in r else r for r in out]
