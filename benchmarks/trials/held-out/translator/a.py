"""Generated from the handout alone."""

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
        # Both are added to the scores: 0 leaves a key's score alone, and -inf hides the key.
        padding = future = None
        if mask is not None:
            padding = torch.where(mask, 0.0, -math.inf).to(x.dtype)
        if causal:
            future = nn.Transformer.generate_square_subsequent_mask(x.shape[1], x.device, x.dtype)
        options = {"need_weights": False, "attn_mask": future, "is_causal": causal}
        return self.heads(x, context, context, padding, **options)[0]


class LayerNorm(nn.Module):
    def __init__(self, d_model: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch d_model"]:
        mu = x.mean(dim=-1, keepdim=True)
        centered = x - mu
        variance = (centered**2).mean(dim=-1, keepdim=True)
        denominator = torch.sqrt(variance + self.eps)
        normalized = centered / denominator
        return normalized * self.weight + self.bias


class FeedForward(nn.Module):
    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__()
        self.up = nn.Linear(d_model, d_ff)
        self.down = nn.Linear(d_ff, d_model)

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch d_model"]:
        wide = self.up(x)
        activated = torch.relu(wide)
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
        seq_len = ids.shape[1]
        places = torch.arange(seq_len, device=ids.device)
        token_part = self.tokens(ids) * math.sqrt(self.d_model)
        position_part = self.positions(places)
        summed = token_part + position_part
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
        middle = x + self.dropout(attended)
        fed = self.feed_forward(self.feed_norm(middle))
        return middle + self.dropout(fed)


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
        n1 = self.self_norm(x)
        a1 = self.self_attention(n1, n1, causal=True)
        x1 = x + self.dropout(a1)
        n2 = self.cross_norm(x1)
        a2 = self.cross_attention(n2, memory, mask=source_mask)
        x2 = x1 + self.dropout(a2)
        n3 = self.feed_norm(x2)
        a3 = self.feed_forward(n3)
        return x2 + self.dropout(a3)


class Generator(nn.Module):
    def __init__(self, d_model: int, vocab_size: int) -> None:
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch vocab"]:
        scores = self.proj(x)
        return torch.log_softmax(scores, dim=-1)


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
        keep = source != self.pad_id
        hidden = self.source_embedding(source)
        for layer in self.encoder_layers:
            hidden = layer(hidden, keep)
        memory = self.encoder_norm(hidden)
        return memory, keep

    def decode(
        self,
        target: Int[Tensor, "batch target"],
        memory: Float[Tensor, "batch source d_model"],
        source_mask: Bool[Tensor, "batch source"],
    ) -> Float[Tensor, "batch target d_model"]:
        state = self.target_embedding(target)
        for layer in self.decoder_layers:
            state = layer(state, memory, source_mask)
        return self.decoder_norm(state)

    def forward(
        self, source: Int[Tensor, "batch source"], target: Int[Tensor, "batch target"]
    ) -> Float[Tensor, "batch target vocab"]:
        return self.generator(self.decode(target, *self.encode(source)))


def shift_right(labels: Int[Tensor, "batch length"], bos_id: int) -> Int[Tensor, "batch length"]:
    first_column = torch.full_like(labels[:, :1], bos_id)
    rest = labels[:, :-1]
    return torch.cat([first_column, rest], dim=1)


def smoothed_loss(
    log_probs: Float[Tensor, "batch length vocab"],
    labels: Int[Tensor, "batch length"],
    pad_id: int,
    smoothing: float,
) -> Float[Tensor, ""]:
    picked = log_probs.gather(-1, labels.unsqueeze(-1)).squeeze(-1)
    uniform = log_probs.mean(dim=-1)
    per_token = -(1 - smoothing) * picked - smoothing * uniform
    real = labels != pad_id
    total = (per_token * real).sum()
    count = real.sum()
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
    predictions = model(source, decoder_input)
    loss = smoothed_loss(predictions, labels, model.pad_id, smoothing)
    optimizer.zero_grad()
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
    translations = []
    with torch.no_grad():
        for row in source:
            encoded, visible = model.encode(row.unsqueeze(0))
            so_far = [bos_id]
            for _ in range(max_new_tokens):
                prefix = torch.tensor([so_far], device=source.device)
                vectors = model.decode(prefix, encoded, visible)
                next_scores = model.generator(vectors[:, -1])
                choice = next_scores.argmax(dim=-1).item()
                if choice == eos_id:
                    break
                so_far.append(choice)
            translations.append(so_far[1:])
    return translations
