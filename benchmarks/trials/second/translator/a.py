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


def feature_mean(values):
    return values.mean(dim=-1, keepdim=True)


class LayerNorm(nn.Module):
    def __init__(self, d_model: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch d_model"]:
        mean = feature_mean(x)
        deviations = x - mean
        variance = feature_mean(deviations**2)
        spread = torch.sqrt(variance + self.eps)
        standardised = deviations / spread
        scaled = standardised * self.weight
        return scaled + self.bias


class FeedForward(nn.Module):
    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__()
        self.up = nn.Linear(d_model, d_ff)
        self.down = nn.Linear(d_ff, d_model)

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch d_model"]:
        wide = self.up(x)
        activated = torch.relu(wide)
        narrow = self.down(activated)
        return narrow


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
        length = ids.shape[1]
        token_vectors = self.tokens(ids)
        token_vectors = token_vectors * math.sqrt(self.d_model)
        position_ids = torch.arange(length, device=ids.device)
        position_vectors = self.positions(position_ids)
        summed = token_vectors + position_vectors
        return self.dropout(summed)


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
        normed = self.self_norm(x)
        attended = self.self_attention(normed, normed, source_mask)
        after_attention = x + self.dropout(attended)
        normed_again = self.feed_norm(after_attention)
        fed = self.feed_forward(normed_again)
        result = after_attention + self.dropout(fed)
        return result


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
        self_input = self.self_norm(x)
        self_output = self.self_attention(self_input, self_input, causal=True)
        x = x + self.dropout(self_output)
        cross_input = self.cross_norm(x)
        cross_output = self.cross_attention(cross_input, memory, source_mask)
        x = x + self.dropout(cross_output)
        feed_input = self.feed_norm(x)
        feed_output = self.feed_forward(feed_input)
        x = x + self.dropout(feed_output)
        return x


class Generator(nn.Module):
    def __init__(self, d_model: int, vocab_size: int) -> None:
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch vocab"]:
        scores = self.proj(x)
        log_probabilities = torch.log_softmax(scores, dim=-1)
        return log_probabilities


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
        source_mask = source != self.pad_id
        hidden = self.source_embedding(source)
        for encoder_layer in self.encoder_layers:
            hidden = encoder_layer(hidden, source_mask)
        memory = self.encoder_norm(hidden)
        return memory, source_mask

    def decode(
        self,
        target: Int[Tensor, "batch target"],
        memory: Float[Tensor, "batch source d_model"],
        source_mask: Bool[Tensor, "batch source"],
    ) -> Float[Tensor, "batch target d_model"]:
        embedded = self.target_embedding(target)
        state = embedded
        for decoder_layer in self.decoder_layers:
            state = decoder_layer(state, memory, source_mask)
        state = self.decoder_norm(state)
        return state

    def forward(
        self, source: Int[Tensor, "batch source"], target: Int[Tensor, "batch target"]
    ) -> Float[Tensor, "batch target vocab"]:
        return self.generator(self.decode(target, *self.encode(source)))


def shift_right(labels: Int[Tensor, "batch length"], bos_id: int) -> Int[Tensor, "batch length"]:
    shifted = labels.clone()
    for position in range(1, labels.shape[1]):
        shifted[:, position] = labels[:, position - 1]
    shifted[:, 0] = bos_id
    return shifted


def smoothed_targets(log_probs, labels, smoothing):
    batch_size, length, vocab_size = log_probs.shape
    share = smoothing / vocab_size
    targets = torch.full_like(log_probs, share)
    for row in range(batch_size):
        for column in range(length):
            label = labels[row, column]
            targets[row, column, label] += 1 - smoothing
    return targets


def smoothed_loss(
    log_probs: Float[Tensor, "batch length vocab"],
    labels: Int[Tensor, "batch length"],
    pad_id: int,
    smoothing: float,
) -> Float[Tensor, ""]:
    targets = smoothed_targets(log_probs, labels, smoothing)
    position_losses = -(targets * log_probs).sum(dim=-1)
    is_real = labels != pad_id
    total = position_losses[is_real].sum()
    count = is_real.sum()
    return total / count


def train_step(
    model: "Transformer",
    optimizer: torch.optim.Optimizer,
    source: Int[Tensor, "batch source"],
    labels: Int[Tensor, "batch target"],
    bos_id: int,
    smoothing: float,
) -> float:
    model.train()
    decoder_input = shift_right(labels, bos_id)
    log_probs = model(source, decoder_input)
    loss = smoothed_loss(log_probs, labels, model.pad_id, smoothing)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def translate_one(model, sentence, bos_id, eos_id, max_new_tokens):
    memory, source_mask = model.encode(sentence.unsqueeze(0))
    chosen = []
    for step in range(max_new_tokens):
        prefix = torch.tensor([[bos_id] + chosen], device=sentence.device)
        decoded = model.decode(prefix, memory, source_mask)
        last_vector = decoded[:, -1]
        next_id = model.generator(last_vector).argmax(dim=-1).item()
        if next_id == eos_id:
            break
        chosen.append(next_id)
    return chosen


def translate(
    model: "Transformer",
    source: Int[Tensor, "batch source"],
    bos_id: int,
    eos_id: int,
    max_new_tokens: int,
) -> list[list[int]]:
    model.eval()
    translations = []
    with torch.no_grad():
        for sentence in source:
            translation = translate_one(model, sentence, bos_id, eos_id, max_new_tokens)
            translations.append(translation)
    return translations
