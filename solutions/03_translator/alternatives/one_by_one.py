"""Correct, a row at a time, with hand-made dropout and an explicit smoothed target."""

import torch
from torch import Tensor, nn


def thin(module: nn.Module, x: Tensor) -> Tensor:
    rate = module.dropout.p
    if not module.training or rate == 0:
        return x
    coins = torch.rand(x.shape[::-1], device=x.device).permute(2, 1, 0)
    return torch.where(coins < rate, 0, x / (1 - rate))


class Attention(nn.Module):
    def __init__(self, d_model: int, num_heads: int) -> None:
        super().__init__()
        self.heads = nn.MultiheadAttention(d_model, num_heads, batch_first=True)

    def forward(
        self,
        x: Tensor,
        context: Tensor,
        mask: Tensor | None = None,
        causal: bool = False,
    ) -> Tensor:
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

    def forward(self, x: Tensor) -> Tensor:
        rows = []
        for row in x.reshape(-1, x.shape[-1]):
            centred = row - row.sum() / len(row)
            rows.append(centred / (centred.dot(centred) / len(row) + self.eps) ** 0.5)
        return self.bias + self.weight * torch.stack(rows).view(x.shape)


class FeedForward(nn.Module):
    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__()
        self.up = nn.Linear(d_model, d_ff)
        self.down = nn.Linear(d_ff, d_model)

    def forward(self, x: Tensor) -> Tensor:
        hidden = torch.einsum("...d,fd->...f", x, self.up.weight) + self.up.bias
        return torch.where(hidden > 0, hidden, 0) @ self.down.weight.T + self.down.bias


class InputEmbedding(nn.Module):
    def __init__(self, vocab_size: int, d_model: int, max_length: int, dropout: float) -> None:
        super().__init__()
        self.d_model = d_model
        self.tokens = nn.Embedding(vocab_size, d_model)
        self.positions = nn.Embedding(max_length, d_model)
        self.dropout = nn.Dropout(dropout)
        nn.init.normal_(self.tokens.weight, std=d_model**-0.5)
        nn.init.normal_(self.positions.weight, std=0.5)

    def forward(self, ids: Tensor) -> Tensor:
        places = self.positions(torch.arange(ids.size(1), device=ids.device))
        rows = [self.tokens.weight[row] / self.d_model**-0.5 + places for row in ids]
        return thin(self, torch.stack(rows))


class EncoderLayer(nn.Module):
    def __init__(self, d_model: int, num_heads: int, d_ff: int, dropout: float) -> None:
        super().__init__()
        self.self_norm = LayerNorm(d_model)
        self.self_attention = Attention(d_model, num_heads)
        self.feed_norm = LayerNorm(d_model)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, source_mask: Tensor) -> Tensor:
        rows = []
        for row, real in zip(x[:, None], source_mask, strict=True):
            read = self.self_norm(row)
            row = row + thin(self, self.self_attention(read, read[:, real]))
            rows.append(row + thin(self, self.feed_forward(self.feed_norm(row))))
        return torch.cat(rows)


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
        x: Tensor,
        memory: Tensor,
        source_mask: Tensor,
    ) -> Tensor:
        read = self.self_norm(x)
        past = [self.self_attention(read[:, [t]], read[:, : t + 1]) for t in range(x.size(1))]
        x = x + thin(self, torch.cat(past, 1))
        rows = zip(self.cross_norm(x), memory, source_mask, strict=True)
        found = [self.cross_attention(row[None], keys[None, real]) for row, keys, real in rows]
        x = x + thin(self, torch.cat(found))
        return x + thin(self, self.feed_forward(self.feed_norm(x)))


class Generator(nn.Module):
    def __init__(self, d_model: int, vocab_size: int) -> None:
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x: Tensor) -> Tensor:
        scores = self.proj(x)
        return scores - scores.logsumexp(-1, keepdim=True)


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

    def encode(self, source: Tensor) -> tuple[Tensor, Tensor]:
        mask = torch.tensor([[token != self.pad_id for token in row] for row in source.tolist()])
        mask, hidden = mask.to(source.device), self.source_embedding.forward(source)
        for index in range(len(self.encoder_layers)):
            hidden = self.encoder_layers[index].forward(hidden, mask)
        return self.encoder_norm(hidden), mask

    def decode(
        self,
        target: Tensor,
        memory: Tensor,
        source_mask: Tensor,
    ) -> Tensor:
        hidden = self.target_embedding(target)
        for index in range(len(self.decoder_layers)):
            hidden = self.decoder_layers[index](hidden, memory=memory, source_mask=source_mask)
        return self.decoder_norm(hidden)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        return self.generator(self.decode(target, *self.encode(source)))


def shift_right(labels: Tensor, bos_id: int) -> Tensor:
    return labels.new_tensor([[bos_id, *row[:-1]] for row in labels.tolist()])


def smoothed_loss(
    log_probs: Tensor,
    labels: Tensor,
    pad_id: int,
    smoothing: float,
) -> Tensor:
    losses = []
    for row, position in (labels != pad_id).nonzero().tolist():
        q = torch.full_like(log_probs[row, position], smoothing / log_probs.size(2))
        q[labels[row, position]] += 1 - smoothing
        losses.append(-(q * log_probs[row, position]).sum())
    return sum(losses) / len(losses)


def train_step(
    model: "Transformer",
    optimizer: torch.optim.Optimizer,
    source: Tensor,
    labels: Tensor,
    bos_id: int,
    smoothing: float,
) -> float:
    model.train().zero_grad(set_to_none=False)
    memory, mask = model.encode(source)
    hidden = model.decode(shift_right(labels, bos_id), memory=memory, source_mask=mask)
    loss = smoothed_loss(model.generator(hidden), labels, model.pad_id, smoothing)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss.detach()


def translate(
    model: "Transformer",
    source: Tensor,
    bos_id: int,
    eos_id: int,
    max_new_tokens: int,
) -> list[list[int]]:
    was_training, device = model.training, next(model.parameters()).device
    model.train(False)
    translations = []
    with torch.inference_mode():
        for row in source:
            end = int((row != model.pad_id).nonzero().max()) + 1
            encoded, words = model.encode(row[None, :end]), []
            while len(words) < max_new_tokens:
                hidden = model.decode(torch.tensor([[bos_id, *words]], device=device), *encoded)
                word = int(model.generator(hidden)[0, -1].exp().topk(1).indices)
                if word == eos_id:
                    break
                words.append(word)
            translations.append(words)
    model.train(was_training)
    return translations
