"""The translator: an encoder, a decoder, their training and their use.

Throughout this file:

- In a mask, ``True`` means "may attend".
- A function never modifies the tensors that it is given.
- Results follow their inputs' dtype and device. Sizes may be 1, and any id may be a special one.
- Gradients flow from a module's output to its inputs and to every parameter that it uses.
- A module keeps nothing between calls. Its constructor is given: leave it as it is.
- Dropout is that of ``nn.Dropout``, at the constructor's rate. It acts in training mode only, and
  tosses a new coin for every number, each time that it is applied.
- Torch's own Transformer layers and stacks, and the ``transformers`` library, are off limits.
"""

import math

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn


class Attention(nn.Module):
    """Given: multi-head attention. Its docstring is all that you need of it."""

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
        """Let ``x`` attend to ``context``: queries come from one, keys and values from the other.

        ``mask`` is ``True`` at the keys that may be attended to. With ``causal``, for a sequence
        that attends to itself, no position sees a later one.
        """
        # Both are added to the scores: 0 leaves a key's score alone, and -inf hides the key.
        padding = future = None
        if mask is not None:
            padding = torch.where(mask, 0.0, -math.inf).to(x.dtype)
        if causal:
            future = nn.Transformer.generate_square_subsequent_mask(x.shape[1], x.device, x.dtype)
        options = {"need_weights": False, "attn_mask": future, "is_causal": causal}
        return self.heads(x, context, context, padding, **options)[0]


class LayerNorm(nn.Module):
    """Brings each token's features to a common scale."""

    def __init__(self, d_model: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch d_model"]:
        """Standardise each vector along the last axis, multiply by ``weight`` and add ``bias``.

        To standardise, subtract the vector's mean and divide by ``sqrt(variance + eps)``. The
        variance is the mean of the squared deviations: it divides by ``d_model``, not by one less.

        - There may be any number of leading dimensions, or none.
        - A vector's numbers may be large and close together, such as 999, 1,000 and 1,001. The
          result must still be accurate in float32, which keeps only about seven digits.
        - A constant vector gives ``bias``, and finite gradients.
        - Torch's own layer, group, instance, batch and RMS norms are off limits here.

        >>> LayerNorm(2, eps=7.0)(torch.tensor([1.0, 7.0])).detach()  # mean 4, variance 9
        tensor([-0.7500,  0.7500])
        """
        # BEGIN SOLUTION
        deviation = x - x.mean(dim=-1, keepdim=True)
        variance = (deviation * deviation).mean(dim=-1, keepdim=True)
        standardised = deviation * torch.rsqrt(variance + self.eps)
        return standardised * self.weight + self.bias
        # END SOLUTION


class FeedForward(nn.Module):
    """A small network that works on each token alone."""

    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__()
        self.up = nn.Linear(d_model, d_ff)
        self.down = nn.Linear(d_ff, d_model)

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch d_model"]:
        """Widen with ``up``, apply a ReLU, and narrow again with ``down``.

        There may be any number of leading dimensions, or none. There is no dropout, residual
        connection or normalisation here.

        >>> net = FeedForward(d_model=1, d_ff=2).requires_grad_(False)
        >>> net.up.weight[:], net.up.bias[:] = torch.tensor([[1.0], [-1.0]]), 0
        >>> net.down.weight[:], net.down.bias[:] = 1, -4
        >>> net(torch.tensor([[-3.0], [5.0]])).tolist()  # these weights compute |x| - 4
        [[-1.0], [1.0]]
        """
        # BEGIN SOLUTION
        widened = self.up(x)
        return self.down(widened.relu())
        # END SOLUTION


class InputEmbedding(nn.Module):
    """Turns ids into vectors that say both which token it is and where it stands."""

    def __init__(self, vocab_size: int, d_model: int, max_length: int, dropout: float) -> None:
        super().__init__()
        self.d_model = d_model
        self.tokens = nn.Embedding(vocab_size, d_model)
        self.positions = nn.Embedding(max_length, d_model)
        self.dropout = nn.Dropout(dropout)
        nn.init.normal_(self.tokens.weight, std=d_model**-0.5)
        nn.init.normal_(self.positions.weight, std=0.5)

    def forward(self, ids: Int[Tensor, "batch length"]) -> Float[Tensor, "batch length d_model"]:
        """Each token's vector times ``sqrt(d_model)``, plus its position's, and then dropout.

        Positions count from 0 in every row, and ``length`` is at most ``max_length``. Padding is
        embedded like any other token. The result has the dtype of the two tables.

        >>> embed = InputEmbedding(vocab_size=9, d_model=4, max_length=3, dropout=0.0)
        >>> _ = embed.requires_grad_(False).tokens.weight[7].fill_(5)
        >>> embed.positions.weight[:] = torch.tensor([[1.0], [2.0], [3.0]])
        >>> embed(torch.tensor([[7, 7]])).tolist()
        [[[11.0, 11.0, 11.0, 11.0], [12.0, 12.0, 12.0, 12.0]]]
        """
        # BEGIN SOLUTION
        what = self.tokens(ids) * math.sqrt(self.d_model)
        where = self.positions.weight[: ids.shape[1]]
        return self.dropout(what + where)
        # END SOLUTION


class EncoderLayer(nn.Module):
    """Lets the source's tokens consult one another, and then works on each."""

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
        """Two pre-norm sublayers: self-attention, and then the feed-forward network.

        A pre-norm sublayer reads a normalised copy of the running ``x``, made by its own norm. Its
        output goes through dropout, and is added to the running ``x``, which is not normalised.

        Every position, padded or not, attends to all those where ``source_mask`` is ``True``,
        earlier or later. They may be anywhere in a row, and each row has at least one.

        >>> layer = EncoderLayer(d_model=2, num_heads=1, d_ff=3, dropout=0.0).requires_grad_(False)
        >>> for parameter in layer.parameters():
        ...     parameter[:] = 0  # each sublayer now returns its last bias
        >>> layer.self_attention.heads.out_proj.bias[:], layer.feed_forward.down.bias[:] = 10, 100
        >>> layer(torch.tensor([[[1.0, 2.0]]]), torch.tensor([[True]])).tolist()
        [[[111.0, 112.0]]]
        """
        # BEGIN SOLUTION
        normed = self.self_norm(x)
        x = x + self.dropout(self.self_attention(normed, normed, source_mask))
        return x + self.dropout(self.feed_forward(self.feed_norm(x)))
        # END SOLUTION


class DecoderLayer(nn.Module):
    """Lets each target token consult the translation so far, and then the source."""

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
        """Three pre-norm sublayers, in the order below.

        A pre-norm sublayer reads a normalised copy of the running ``x``, made by its own norm. Its
        output goes through dropout, and is added to the running ``x``, which is not normalised.

        1. Self-attention, in which a position sees itself and the past.
        2. Cross-attention, in which every position sees all of ``memory`` where ``source_mask`` is
           ``True``: anywhere in a row, and at least once in each. ``memory`` is used as it comes.
        3. The feed-forward network.

        >>> layer = DecoderLayer(d_model=2, num_heads=1, d_ff=3, dropout=0.0).requires_grad_(False)
        >>> for parameter in layer.parameters():
        ...     parameter[:] = 0
        >>> heads = layer.cross_attention.heads  # make it average the memory that it may see
        >>> heads.in_proj_weight[4:] = heads.out_proj.weight[:] = torch.eye(2)
        >>> memory = torch.tensor([[[10.0, 20.0], [30.0, 40.0], [99.0, 99.0]]])
        >>> layer(torch.tensor([[[1.0, 2.0]]]), memory, torch.tensor([[True, True, False]]))
        tensor([[[21., 32.]]])
        """
        # BEGIN SOLUTION
        normed = self.self_norm(x)
        x = x + self.dropout(self.self_attention(normed, normed, causal=True))
        x = x + self.dropout(self.cross_attention(self.cross_norm(x), memory, source_mask))
        return x + self.dropout(self.feed_forward(self.feed_norm(x)))
        # END SOLUTION


class Generator(nn.Module):
    """The head: from a decoder's vector to a distribution over the next token."""

    def __init__(self, d_model: int, vocab_size: int) -> None:
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch vocab"]:
        """Natural logarithms of probabilities: those of the softmax of ``proj``'s scores.

        There may be any number of leading dimensions, or none. Scores may be anywhere from -10,000
        to 10,000, where a probability rounds to 0. Its logarithm must still be finite and accurate.

        >>> head = Generator(d_model=1, vocab_size=2).requires_grad_(False)
        >>> head.proj.weight[:], head.proj.bias[:] = torch.tensor([[0.0], [1.0]]), 0
        >>> head(torch.tensor([math.log(3)])).exp()
        tensor([0.2500, 0.7500])
        """
        # BEGIN SOLUTION
        return self.proj(x).log_softmax(dim=-1)
        # END SOLUTION


class Transformer(nn.Module):
    """The whole model. The default sizes are the course's full size."""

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
        """Embed the source, run the encoder's layers in order, and apply its final norm.

        Returns ``(memory, source_mask)``. The mask is ``True`` wherever the source does not hold
        ``pad_id``, and every layer uses it. Padding may be anywhere in a row, but never fills one.
        Padded positions are computed like the others. The stack adds no dropout of its own.

        >>> model = Transformer(9, 7, pad_id=1, num_layers=2, d_model=4, num_heads=2, d_ff=5)
        >>> memory, source_mask = model.encode(torch.tensor([[8, 0, 1]]))
        >>> memory.shape, source_mask
        (torch.Size([1, 3, 4]), tensor([[ True,  True, False]]))
        """
        # BEGIN SOLUTION
        source_mask = source != self.pad_id
        x = self.source_embedding(source)
        for layer in self.encoder_layers:
            x = layer(x, source_mask)
        return self.encoder_norm(x), source_mask
        # END SOLUTION

    def decode(
        self,
        target: Int[Tensor, "batch target"],
        memory: Float[Tensor, "batch source d_model"],
        source_mask: Bool[Tensor, "batch source"],
    ) -> Float[Tensor, "batch target d_model"]:
        """Embed the target, run the decoder's layers in order, and apply its final norm.

        Every layer is given the same ``memory`` and ``source_mask``. The target is not shifted,
        and no id in it is special. The stack adds no dropout of its own, and stops before the
        generator.

        >>> model = Transformer(9, 7, pad_id=1, num_layers=2, d_model=4, num_heads=2, d_ff=5)
        >>> model.decode(torch.tensor([[2, 6]]), *model.encode(torch.tensor([[8, 0, 1]]))).shape
        torch.Size([1, 2, 4])
        """
        # BEGIN SOLUTION
        x = self.target_embedding(target)
        for layer in self.decoder_layers:
            x = layer(x, memory, source_mask)
        return self.decoder_norm(x)
        # END SOLUTION

    def forward(
        self, source: Int[Tensor, "batch source"], target: Int[Tensor, "batch target"]
    ) -> Float[Tensor, "batch target vocab"]:
        """Given: at each position of ``target``, the log-probabilities of the token after it."""
        return self.generator(self.decode(target, *self.encode(source)))


def shift_right(labels: Int[Tensor, "batch length"], bos_id: int) -> Int[Tensor, "batch length"]:
    """The decoder's input for teacher forcing: at each position, the label before it.

    Position 0 has no label before it, and gets ``bos_id``. The last column of ``labels`` is left
    out, so the shape stays the same. End tokens and padding move like any other token.

    >>> shift_right(torch.tensor([[5, 6, 2], [7, 2, 0]]), bos_id=1)
    tensor([[1, 5, 6],
            [1, 7, 2]])
    """
    # BEGIN SOLUTION
    starts = labels.new_full((len(labels), 1), bos_id)
    return torch.cat([starts, labels[:, :-1]], dim=1)
    # END SOLUTION


def smoothed_loss(
    log_probs: Float[Tensor, "batch length vocab"],
    labels: Int[Tensor, "batch length"],
    pad_id: int,
    smoothing: float,
) -> Float[Tensor, ""]:
    """Cross-entropy against smoothed targets, averaged over the batch's real labels.

    A position's target distribution ``q`` spreads ``smoothing`` evenly over the whole vocabulary,
    the label and ``pad_id`` included, and gives the label ``1 - smoothing`` on top of that. The
    position's loss is ``-sum(q * log_probs)``.

    - ``log_probs`` are finite log-probabilities, and may be very low, such as -5,000.
    - Positions whose label is ``pad_id`` count for nothing, and all the others count equally.
      Padding may be anywhere and may fill a row, but the batch has at least one real label.
    - ``pad_id`` is an id of the vocabulary, and ``smoothing`` is anything from 0 to 1.
    - The result is a 0-d tensor (one number, with no axes) that supports ``backward()``.
    - Torch's ``cross_entropy`` and ``CrossEntropyLoss`` are off limits here.

    >>> log_probs = torch.tensor([[[1 / 8, 1 / 8, 1 / 4, 1 / 2]] * 2]).log()
    >>> loss = smoothed_loss(log_probs, torch.tensor([[3, 0]]), pad_id=0, smoothing=0.4)
    >>> round(loss.item() / math.log(2), 4)  # in bits: 0.1 * (3 + 3 + 2) + 0.7 * 1
    1.5
    """
    # BEGIN SOLUTION
    # q mixes two distributions, so its loss mixes their losses, and q itself is never built.
    of_label = -log_probs.gather(-1, labels[..., None])[..., 0]
    of_uniform = -log_probs.sum(dim=-1) / log_probs.shape[-1]
    losses = (1 - smoothing) * of_label + smoothing * of_uniform
    return losses[labels != pad_id].mean()
    # END SOLUTION


def train_step(
    model: "Transformer",
    optimizer: torch.optim.Optimizer,
    source: Int[Tensor, "batch source"],
    labels: Int[Tensor, "batch target"],
    bos_id: int,
    smoothing: float,
) -> float:
    """Improve the model once on one batch, by teacher forcing, and return the loss from before.

    ``labels`` are the translations, each with its end token and any padding, but no start token.
    The decoder reads them as ``shift_right`` gives them, and the loss is ``smoothed_loss`` with the
    model's ``pad_id``.

    - Put the model in training mode first, and leave it so.
    - Take one step of ``optimizer``, which is Adam in the lab, on this batch's gradients alone:
      the parameters may hold old ones. Do not clip them, or change the optimizer's settings.
    - The loss may be returned as a float or as a 0-d tensor.
    - The tests pass a small model of their own, an ``nn.Module`` with a ``pad_id``.
      ``model(source, target)`` gives log-probabilities, ``[batch, target, vocab]``. It also has the
      ``encode``, ``decode`` and ``generator`` of a ``Transformer``.

    >>> model = Transformer(9, 4, pad_id=0, num_layers=1, d_model=4, num_heads=2, d_ff=5)
    >>> for parameter in model.parameters():
    ...     parameter.data[:] = 0  # all four tokens are now equally likely
    >>> adam = torch.optim.Adam(model.parameters(), lr=0.5)
    >>> round(float(train_step(model, adam, torch.tensor([[8]]), torch.tensor([[2]]), 1, 0.0)), 3)
    1.386
    >>> model.generator.proj.bias.detach()  # Adam's first step is as long as its learning rate
    tensor([-0.5000, -0.5000,  0.5000, -0.5000])
    """
    # BEGIN SOLUTION
    model.train()
    log_probs = model(source, shift_right(labels, bos_id))
    loss = smoothed_loss(log_probs, labels, model.pad_id, smoothing)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()
    # END SOLUTION


def translate(
    model: "Transformer",
    source: Int[Tensor, "batch source"],
    bos_id: int,
    eos_id: int,
    max_new_tokens: int,
) -> list[list[int]]:
    """Translate each row of ``source``, always taking the likeliest next token.

    A translation starts from ``bos_id``. It ends when ``eos_id`` is chosen, or when
    ``max_new_tokens`` (at least 1) have been. Returns each row's chosen tokens, without that start
    and without the end token. Any other token may be chosen, even ``pad_id`` or ``bos_id``, and is
    kept. ``bos_id`` may equal ``eos_id``.

    - Put the model in evaluation mode first, and record no gradients while it runs. Afterwards the
      model may be in either mode, but torch records gradients if it did before.
    - Encode each sentence once only. You may take the rows together or one by one. Padding may
      be anywhere in a row.
    - Once every translation has ended, call the decoder no more.
    - The tests pass a small model of their own, an ``nn.Module`` that is used as a ``Transformer``
      is. ``model.encode(source)`` gives ``(memory, source_mask)``. ``model.decode(target, memory,
      source_mask)`` gives a vector for each position of ``target``, which ``model.generator`` turns
      into log-probabilities of the token after it. ``model.pad_id`` is the id of the padding.

    >>> model = Transformer(9, 4, pad_id=0, num_layers=1, d_model=4, num_heads=2, d_ff=5)
    >>> model.generator.proj.bias.data[3] = 1000  # it always says 3
    >>> translate(model, torch.tensor([[8, 5]]), bos_id=1, eos_id=2, max_new_tokens=4)
    [[3, 3, 3, 3]]
    >>> translate(model, torch.tensor([[8, 5]]), bos_id=1, eos_id=3, max_new_tokens=4)
    [[]]
    """
    # BEGIN SOLUTION
    model.eval()
    with torch.no_grad():
        memory, source_mask = model.encode(source)
        target = source.new_full((len(source), 1), bos_id)
        for _ in range(max_new_tokens):
            newest = model.decode(target, memory, source_mask)[:, -1]
            chosen = model.generator(newest).argmax(dim=-1, keepdim=True)
            target = torch.cat([target, chosen], dim=1)
            if (target[:, 1:] == eos_id).any(dim=1).all():
                break
    # A row that ended early has rambled on while it waited for the others.
    rows = target[:, 1:].tolist()
    return [row[: row.index(eos_id)] if eos_id in row else row for row in rows]
    # END SOLUTION
