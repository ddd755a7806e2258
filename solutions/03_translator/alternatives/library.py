"""Correct, in float64 where it can be, leaning on torch and calling few other exercises."""

import math

import torch
from torch import Tensor, nn


def normalised(norm: nn.Module, x: Tensor) -> Tensor:
    return nn.functional.layer_norm(x, x.shape[-1:], norm.weight, norm.bias, norm.eps)


def fed(layer: nn.Module, x: Tensor) -> Tensor:
    net = layer.feed_forward
    return nn.Sequential(net.up, nn.ReLU(inplace=True), net.down)(normalised(layer.feed_norm, x))


def dropout_masks(layer: nn.Module, x: Tensor, count: int) -> Tensor:
    """All of a layer's masks in one draw."""
    return nn.functional.dropout(x.new_ones(count, *x.shape), layer.dropout.p, layer.training)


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
        variance, mean = torch.var_mean(x.double(), -1, correction=0, keepdim=True)
        standard = (x - mean) / (variance + self.eps).sqrt()
        return torch.addcmul(self.bias, standard.to(x.dtype), self.weight)


class FeedForward(nn.Module):
    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__()
        self.up = nn.Linear(d_model, d_ff)
        self.down = nn.Linear(d_ff, d_model)

    def forward(self, x: Tensor) -> Tensor:
        return nn.Sequential(self.up, nn.ReLU(inplace=True), self.down)(x)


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
        places = torch.ones_like(ids).cumsum(1) - 1
        total = torch.add(self.positions(places), self.tokens(ids), alpha=math.sqrt(self.d_model))
        return total * dropout_masks(self, total, 1)[0]


class EncoderLayer(nn.Module):
    def __init__(self, d_model: int, num_heads: int, d_ff: int, dropout: float) -> None:
        super().__init__()
        self.self_norm = LayerNorm(d_model)
        self.self_attention = Attention(d_model, num_heads)
        self.feed_norm = LayerNorm(d_model)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, source_mask: Tensor) -> Tensor:
        second, first = dropout_masks(self, x, 2)
        read = normalised(self.self_norm, x)
        attended, _ = self.self_attention.heads(read, read, read, key_padding_mask=~source_mask)
        x = first * attended + x
        return second * fed(self, x) + x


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
        third, second, first = dropout_masks(self, x, 3)
        read = normalised(self.self_norm, x)
        future = x.new_ones(x.size(1), x.size(1)).triu(1).bool()
        x = first * self.self_attention.heads(read, read, read, attn_mask=future)[0] + x
        read = normalised(self.cross_norm, x)
        x = second * self.cross_attention(read, context=memory, mask=source_mask) + x
        return third * fed(self, x) + x


class Generator(nn.Module):
    def __init__(self, d_model: int, vocab_size: int) -> None:
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x: Tensor) -> Tensor:
        scores = self.proj(x).double()
        scores = scores - scores.amax(-1, keepdim=True).detach()
        return (scores - scores.exp().sum(-1, keepdim=True).log()).to(x.dtype)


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
        mask = ~source.eq(self.pad_id)
        states = [self.source_embedding(source)]
        for layer in self.encoder_layers:
            states.append(layer(states[-1], source_mask=mask))
        return normalised(self.encoder_norm, states[-1]), mask

    def decode(
        self,
        target: Tensor,
        memory: Tensor,
        source_mask: Tensor,
    ) -> Tensor:
        states = [self.target_embedding(target)]
        for layer in self.decoder_layers:
            states.append(layer(states[-1], memory, source_mask))
        return normalised(self.decoder_norm, states[-1])

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        return self.generator(self.decode(target, *self.encode(source)))


def shift_right(labels: Tensor, bos_id: int) -> Tensor:
    return nn.functional.pad(labels, (1, 0), value=bos_id)[:, :-1]


def smoothed_loss(
    log_probs: Tensor,
    labels: Tensor,
    pad_id: int,
    smoothing: float,
) -> Tensor:
    flat, ids = log_probs.double().log_softmax(-1).flatten(0, 1), labels.flatten()
    plain = nn.functional.nll_loss(flat, ids, ignore_index=pad_id)
    return torch.lerp(plain, -flat[ids != pad_id].mean(), smoothing).to(log_probs.dtype)


def train_step(
    model: "Transformer",
    optimizer: torch.optim.Optimizer,
    source: Tensor,
    labels: Tensor,
    bos_id: int,
    smoothing: float,
) -> float:
    inputs = labels.roll(1, 1)
    inputs[:, 0] = bos_id

    def closure() -> Tensor:
        optimizer.zero_grad()
        scores = model.train()(source=source, target=inputs).transpose(1, 2)
        loss = nn.functional.cross_entropy(
            scores, labels, ignore_index=model.pad_id, label_smoothing=smoothing
        )
        loss.backward()
        return loss

    return optimizer.step(closure)


def translate(
    model: "Transformer",
    source: Tensor,
    bos_id: int,
    eos_id: int,
    max_new_tokens: int,
) -> list[list[int]]:
    translations = [[] for _ in source]
    with torch.set_grad_enabled(False):
        memory, mask = model.eval().encode(source)
        going = list(range(len(source)))
        for _ in range(max_new_tokens):
            prefixes = source.new_tensor([[bos_id, *translations[row]] for row in going])
            hidden = model.decode(prefixes, memory[going], mask[going])
            words = model.generator(hidden[:, -1:]).max(-1).indices.flatten().tolist()
            for row, word in zip(list(going), words, strict=True):
                if word == eos_id:
                    going.remove(row)
                else:
                    translations[row].append(word)
            if not going:
                break
    return translations
