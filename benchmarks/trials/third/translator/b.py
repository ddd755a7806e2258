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
        mean = torch.mean(x, dim=-1, keepdim=True)
        deviations = x - mean
        variance = torch.mean(deviations**2, dim=-1, keepdim=True)
        standardised = deviations / torch.sqrt(variance + self.eps)
        return standardised * self.weight + self.bias


class FeedForward(nn.Module):
    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__()
        self.up = nn.Linear(d_model, d_ff)
        self.down = nn.Linear(d_ff, d_model)

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch d_model"]:
        widened = self.up(x)
        activated = torch.relu(widened)
        return self.down(activated)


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
        sequence_length = ids.shape[1]
        position_ids = torch.arange(start=0, end=sequence_length, device=ids.device)
        scale_factor = self.d_model**0.5
        token_vectors = self.tokens(ids) * scale_factor
        position_vectors = self.positions(position_ids)
        combined = token_vectors + position_vectors[None, :, :]
        return self.dropout(combined)


def add_residual(running_sum, change, dropout):
    return running_sum + dropout(change)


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
        normalised = self.self_norm(x)
        attended = self.self_attention(x=normalised, context=normalised, mask=source_mask)
        after_attention = add_residual(x, attended, dropout=self.dropout)
        transformed = self.feed_forward(self.feed_norm(after_attention))
        return add_residual(after_attention, transformed, dropout=self.dropout)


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
        self_output = self.self_attention(x=self_input, context=self_input, causal=True)
        after_self = add_residual(x, self_output, dropout=self.dropout)
        cross_input = self.cross_norm(after_self)
        cross_output = self.cross_attention(x=cross_input, context=memory, mask=source_mask)
        after_cross = add_residual(after_self, cross_output, dropout=self.dropout)
        feed_output = self.feed_forward(self.feed_norm(after_cross))
        return add_residual(after_cross, feed_output, dropout=self.dropout)


class Generator(nn.Module):
    def __init__(self, d_model: int, vocab_size: int) -> None:
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch vocab"]:
        scores = self.proj(x)
        log_normaliser = torch.logsumexp(scores, dim=-1, keepdim=True)
        return scores - log_normaliser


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
        source_mask = torch.ne(source, self.pad_id)
        source_states = self.source_embedding(source)
        layer_index = 0
        while layer_index < len(self.encoder_layers):
            source_states = self.encoder_layers[layer_index](source_states, source_mask=source_mask)
            layer_index += 1
        return self.encoder_norm(source_states), source_mask

    def decode(
        self,
        target: Int[Tensor, "batch target"],
        memory: Float[Tensor, "batch source d_model"],
        source_mask: Bool[Tensor, "batch source"],
    ) -> Float[Tensor, "batch target d_model"]:
        target_states = self.target_embedding(target)
        for decoder_layer in self.decoder_layers:
            target_states = decoder_layer(target_states, memory=memory, source_mask=source_mask)
        return self.decoder_norm(target_states)

    def forward(
        self, source: Int[Tensor, "batch source"], target: Int[Tensor, "batch target"]
    ) -> Float[Tensor, "batch target vocab"]:
        return self.generator(self.decode(target, *self.encode(source)))


def shift_right(labels: Int[Tensor, "batch length"], bos_id: int) -> Int[Tensor, "batch length"]:
    shifted = labels.clone()
    shifted[:, 1:] = labels[:, :-1]
    shifted[:, 0] = bos_id
    return shifted


def build_targets(log_probs, labels, smoothing):
    label_count, vocabulary_size = log_probs.shape
    distribution = torch.full_like(log_probs, fill_value=smoothing / vocabulary_size)
    row_indices = torch.arange(label_count, device=labels.device)
    distribution[row_indices, labels] += 1.0 - smoothing
    return distribution


def smoothed_loss(
    log_probs: Float[Tensor, "batch length vocab"],
    labels: Int[Tensor, "batch length"],
    pad_id: int,
    smoothing: float,
) -> Float[Tensor, ""]:
    is_real_label = torch.ne(labels, pad_id)
    real_log_probs = log_probs[is_real_label]
    real_labels = labels[is_real_label]
    targets = build_targets(real_log_probs, real_labels, smoothing=smoothing)
    position_losses = -torch.sum(targets * real_log_probs, dim=-1)
    return torch.mean(position_losses)


def train_step(
    model: "Transformer",
    optimizer: torch.optim.Optimizer,
    source: Int[Tensor, "batch source"],
    labels: Int[Tensor, "batch target"],
    bos_id: int,
    smoothing: float,
) -> float:
    model.train(mode=True)
    optimizer.zero_grad()
    decoder_input = shift_right(labels=labels, bos_id=bos_id)
    predictions = model(source, decoder_input)
    batch_loss = smoothed_loss(predictions, labels=labels, pad_id=model.pad_id, smoothing=smoothing)
    batch_loss.backward()
    optimizer.step()
    return batch_loss.item()


def translate_sentence(model, sentence, bos_id, eos_id, max_new_tokens):
    memory, source_mask = model.encode(sentence)
    chosen_tokens = []
    while len(chosen_tokens) < max_new_tokens:
        prefix = torch.tensor([[bos_id] + chosen_tokens], dtype=torch.long, device=sentence.device)
        log_probs = model.generator(model.decode(prefix, memory, source_mask))
        next_token = torch.argmax(log_probs[0, -1]).item()
        if next_token == eos_id:
            return chosen_tokens
        chosen_tokens.append(next_token)
    return chosen_tokens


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
        for row_index in range(source.shape[0]):
            sentence = source[row_index : row_index + 1]
            translations.append(translate_sentence(model, sentence, bos_id, eos_id, max_new_tokens))
    return translations
