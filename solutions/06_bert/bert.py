"""BERT: a bidirectional encoder, and the small heads that put it to work.

Throughout this file:

- A ``mask`` is ``True`` at real tokens, which may be attended to, and ``False`` at padding. Padding
  may be anywhere, and every row has a real token. Without a mask all tokens are real, whatever
  their ids.
- The constructors are given. Leave them as they are: the tests load weights into their layers.
- Dropout acts in training mode only, and only where a docstring puts it. It does what the given
  ``self.dropout`` does, with a fresh draw for every feature of every token at every use.
- GELU is the exact one, which is torch's default, and not its tanh approximation.
- Gradients reach every float input, and every parameter that the result depends on.
- A call modifies neither its arguments nor its module. Results follow their inputs' and the
  weights' dtype and device.
- Torch's ``Transformer`` layers and the ``transformers`` library are off limits.
"""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass(frozen=True)
class Config:
    """The sizes of a model. The defaults are those of BERT-base."""

    vocab_size: int = 30_522
    max_length: int = 512
    d_model: int = 768
    num_heads: int = 12
    d_ff: int = 3_072
    num_layers: int = 12
    dropout: float = 0.1
    norm_eps: float = 1e-12


class Embeddings(nn.Module):
    """What a token is, where it stands, and which of two texts it belongs to."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.tokens = nn.Embedding(config.vocab_size, config.d_model)
        self.segments = nn.Embedding(2, config.d_model)
        self.positions = nn.Embedding(config.max_length, config.d_model)
        self.norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self,
        token_ids: Int[Tensor, "batch length"],
        segment_ids: Int[Tensor, "batch length"] | None = None,
    ) -> Float[Tensor, "batch length d_model"]:
        """Add each token's three embeddings, normalise the sum, and then apply dropout.

        - Positions count from 0 along each row, straight through both segments. ``length`` is at
          most ``max_length``.
        - Each segment id is 0 or 1. Without ``segment_ids``, every token is in segment 0.
        - Nothing is scaled, and no token id is special.

        >>> embed = Embeddings(Config(vocab_size=1, max_length=3, d_model=2)).eval()
        >>> embed.tokens.weight.data = torch.tensor([[1.0, 0]])
        >>> embed.segments.weight.data = torch.tensor([[0.0, 0], [4, 0]])
        >>> embed.positions.weight.data = torch.tensor([[0.0, 0], [0, 2], [0, 3]])
        >>> x = embed(torch.tensor([[0, 0, 0]]), segment_ids=torch.tensor([[0, 0, 1]]))
        >>> x.round().tolist()  # the sums are (1, 0), (1, 2) and (5, 3)
        [[[1.0, -1.0], [-1.0, 1.0], [1.0, -1.0]]]
        """
        # BEGIN SOLUTION
        if segment_ids is None:
            segment_ids = torch.zeros_like(token_ids)
        positions = self.positions.weight[: token_ids.shape[1]]  # the same for every row
        x = self.tokens(token_ids) + self.segments(segment_ids) + positions
        return self.dropout(self.norm(x))
        # END SOLUTION


class BertLayer(nn.Module):
    """Tokens exchange information by attention, and then each is transformed on its own."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(config.d_model, config.num_heads, batch_first=True)
        self.attention_norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.expand = nn.Linear(config.d_model, config.d_ff)
        self.contract = nn.Linear(config.d_ff, config.d_model)
        self.output_norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self,
        x: Float[Tensor, "batch length d_model"],
        mask: Bool[Tensor, "batch length"] | None = None,
    ) -> Float[Tensor, "batch length d_model"]:
        """Two post-norm sublayers: self-attention, and then a feed-forward network.

        Each sublayer's output passes through dropout and is added to that sublayer's input. The sum
        is then normalised: by ``attention_norm`` for the first, by ``output_norm`` for the second.

        - Every position attends to all the real tokens of its row, before it and after it.
        - No position attends to padding at all, however large the padding's vector is. A padded
          position still attends to the real tokens, and gets an output like any other.
        - ``self.attention`` takes a query, a key and a value, and returns a pair: the output, and
          the attention weights. In its masks ``True`` means "hide", the opposite of ``mask``.
        - The feed-forward network is ``expand``, GELU, ``contract``, with no dropout inside it.

        >>> layer = BertLayer(Config(d_model=2, num_heads=1, d_ff=2)).eval()
        >>> layer.attention.out_proj.weight.data = layer.contract.weight.data = torch.zeros(2, 2)
        >>> layer.attention.out_proj.bias.data = torch.tensor([0.0, 9])  # attention's whole output
        >>> layer.contract.bias.data = torch.tensor([3.0, 0])  # the feed-forward network's
        >>> x = torch.tensor([[[3.0, 1]]])  # it becomes (3, 10), then (-1, 1), then (2, 1), then:
        >>> layer(x).round().tolist()
        [[[1.0, -1.0]]]
        """
        # BEGIN SOLUTION
        padding = None if mask is None else ~mask  # for torch, True means "ignore this key"
        attended, _ = self.attention(x, x, x, key_padding_mask=padding)
        mixed = self.attention_norm(x + self.dropout(attended))
        transformed = self.contract(F.gelu(self.expand(mixed)))
        return self.output_norm(mixed + self.dropout(transformed))
        # END SOLUTION


class Bert(nn.Module):
    """The whole encoder: ids in, and for each token a vector that depends on all the others."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.embeddings = Embeddings(config)
        self.layers = nn.ModuleList(BertLayer(config) for _ in range(config.num_layers))

    def forward(
        self,
        token_ids: Int[Tensor, "batch length"],
        segment_ids: Int[Tensor, "batch length"] | None = None,
        mask: Bool[Tensor, "batch length"] | None = None,
    ) -> Float[Tensor, "batch length d_model"]:
        """Embed the tokens, pass them through each layer in order, and return the last output.

        The ids are as in ``Embeddings``, and ``mask`` applies in every layer. There is at least one
        layer. The stack adds no normalisation, residual connection or dropout of its own.

        >>> bert = Bert(Config(vocab_size=9, d_model=8, num_heads=2, d_ff=4, num_layers=2)).eval()
        >>> alone = bert(torch.tensor([[1, 5, 2]]))
        >>> padded = bert(torch.tensor([[1, 5, 2, 0]]), mask=torch.tensor([[1, 1, 1, 0]]).bool())
        >>> padded.shape, torch.allclose(padded[:, :3], alone, atol=1e-4)
        (torch.Size([1, 4, 8]), True)
        """
        # BEGIN SOLUTION
        hidden = self.embeddings(token_ids, segment_ids)
        for layer in self.layers:
            hidden = layer(hidden, mask)
        return hidden
        # END SOLUTION


class Pooler(nn.Module):
    """One vector for a whole sequence."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dense = nn.Linear(config.d_model, config.d_model)

    def forward(
        self, hidden: Float[Tensor, "batch length d_model"]
    ) -> Float[Tensor, "batch d_model"]:
        """Pass the vector of ``[CLS]``, each row's first token, through ``dense`` and then tanh.

        >>> pooler = Pooler(Config(d_model=2))
        >>> pooler.dense.weight.data, pooler.dense.bias.data = torch.eye(2), torch.ones(2)
        >>> pooler(torch.tensor([[[-1.0, 0], [7, 7]]])).detach()  # tanh(0) and tanh(1)
        tensor([[0.0000, 0.7616]])
        """
        # BEGIN SOLUTION
        first = hidden[:, 0]
        return torch.tanh(self.dense(first))
        # END SOLUTION


class MaskedWordHead(nn.Module):
    """Guesses the word at each position. ``tokens`` is the encoder's own embedding table."""

    def __init__(self, config: Config, tokens: nn.Embedding) -> None:
        super().__init__()
        self.dense = nn.Linear(config.d_model, config.d_model)
        self.norm = nn.LayerNorm(config.d_model, config.norm_eps)
        self.tokens = tokens
        self.bias = nn.Parameter(torch.zeros(config.vocab_size))

    def forward(
        self, hidden: Float[Tensor, "*batch d_model"]
    ) -> Float[Tensor, "*batch vocab_size"]:
        """Pass each vector through ``dense``, GELU and ``norm``, and then score every word.

        A word's logit is the dot product of the result with that word's row of ``tokens``, plus its
        entry of ``bias``. The weights are *tied*: the head uses the table as it is at each call,
        and gradients reach it. There may be any number of leading dimensions, or none.

        >>> table = nn.Embedding.from_pretrained(torch.tensor([[3.0, 0], [0, 2], [5, 1]]))
        >>> head = MaskedWordHead(Config(vocab_size=3, d_model=2), table)
        >>> head.dense.weight.data, head.dense.bias.data = torch.eye(2), torch.zeros(2)
        >>> head.bias.data = torch.tensor([0.0, 0, 10])
        >>> head(torch.tensor([[4.0, 0]])).round().tolist()  # (4, 0) is normalised to (1, -1)
        [[3.0, -2.0, 14.0]]
        """
        # BEGIN SOLUTION
        guess = self.norm(F.gelu(self.dense(hidden)))
        return guess @ self.tokens.weight.T + self.bias
        # END SOLUTION


class NextSentenceHead(nn.Module):
    """Judges whether B follows A in ``[CLS] A [SEP] B [SEP]``."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.pooler = Pooler(config)
        self.output = nn.Linear(config.d_model, 2)

    def forward(
        self, hidden: Float[Tensor, "batch length d_model"]
    ) -> tuple[Float[Tensor, "batch 2"], Float[Tensor, " batch"]]:
        """Pool the encoder's output, and turn it into two logits with ``output``.

        Class 0 is IsNext and class 1 is NotNext. Returns ``(logits, is_next)``, where ``is_next``
        is the probability that the softmax of each pair of logits gives to IsNext. Logits may be
        anywhere from -1,000 to 1,000, where a plain ``exp`` gives 0 or infinity.

        >>> head = NextSentenceHead(Config(d_model=4))
        >>> head.output.weight.data = torch.zeros(2, 4)
        >>> head.output.bias.data = torch.tensor([math.log(3), 0])
        >>> logits, is_next = head(torch.ones(1, 5, 4))
        >>> logits.detach(), is_next.detach()
        (tensor([[1.0986, 0.0000]]), tensor([0.7500]))
        """
        # BEGIN SOLUTION
        logits = self.output(self.pooler(hidden))
        return logits, logits.softmax(dim=1)[:, 0]
        # END SOLUTION


class Classifier(nn.Module):
    """The encoder with a new head, to be fine-tuned on labelled texts or pairs of texts."""

    def __init__(self, config: Config, num_classes: int, dropout: float = 0.1) -> None:
        super().__init__()
        self.bert = Bert(config)
        self.pooler = Pooler(config)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(config.d_model, num_classes)

    def forward(
        self,
        token_ids: Int[Tensor, "batch length"],
        segment_ids: Int[Tensor, "batch length"] | None = None,
        mask: Bool[Tensor, "batch length"] | None = None,
    ) -> Float[Tensor, "batch num_classes"]:
        """Encode, pool, apply dropout, and turn the result into logits with ``output``.

        The arguments are as in ``Bert``, and ``[CLS]`` is each row's first token. Fine-tuning
        trains the encoder too: gradients reach it, and its own dropout acts in training.

        >>> config = Config(vocab_size=9, d_model=2, num_heads=1, d_ff=4, num_layers=1)
        >>> model = Classifier(config, num_classes=3).eval()
        >>> model.pooler.dense.bias.data = torch.tensor([50.0, -50])  # so it pools to (1, -1)
        >>> model.output.weight.data = torch.tensor([[2.0, 0], [0, 3], [5, 1]])
        >>> model.output.bias.data = torch.ones(3)
        >>> model(torch.tensor([[1, 5, 7, 2]])).round().tolist()
        [[3.0, -2.0, 5.0]]
        """
        # BEGIN SOLUTION
        hidden = self.bert(token_ids, segment_ids, mask)
        summary = self.pooler(hidden)
        return self.output(self.dropout(summary))
        # END SOLUTION


def best_span(
    start_logits: Float[Tensor, " length"],
    end_logits: Float[Tensor, " length"],
    segment_ids: Int[Tensor, " length"],
    max_tokens: int,
) -> tuple[int, int]:
    """Pick the answer in ``[CLS] question [SEP] paragraph [SEP]``, as Python ints ``(start, end)``.

    A *span* ``(start, end)`` is the tokens from position ``start`` to position ``end``, both
    included. ``[CLS]`` is at position 0. A span's score is ``start_logits[start]`` plus
    ``end_logits[end]``. Return the candidate with the highest score; on a tie, any of the highest.
    The candidates are:

    - every span of 1 to ``max_tokens`` tokens that lies wholly within the paragraph;
    - ``(0, 0)``, which is ``[CLS]`` alone and stands for "no answer". It is scored like the rest.

    ``segment_ids`` is 1 for the paragraph and for the ``[SEP]`` that closes it, but that ``[SEP]``
    is no part of the paragraph. It is 0 everywhere else, also for any padding after them.

    The paragraph may be empty. ``max_tokens`` is at least 1 and may exceed the length. Logits may
    be anywhere from -10,000 to 10,000, so all scores may be far below 0, and may require gradients.

    >>> segment_ids = torch.tensor([0, 0, 0, 1, 1, 1, 1])  # [CLS] q [SEP] a b c [SEP]
    >>> start_logits = torch.tensor([3.0, 9, 0, 4, 1, 2, 0])
    >>> end_logits = torch.tensor([3.5, 9, 0, 1, 2, 4, 9])
    >>> best_span(start_logits, end_logits, segment_ids, max_tokens=3)  # "a b c" scores 4 + 4
    (3, 5)
    >>> best_span(start_logits, end_logits, segment_ids, max_tokens=2)  # nothing beats 3 + 3.5
    (0, 0)
    """
    # BEGIN SOLUTION
    in_paragraph = segment_ids == 1
    closing_sep = in_paragraph.nonzero().max()
    in_paragraph[closing_sep] = False

    # Tables of all spans, with the start as the row and the end as the column.
    scores = start_logits[:, None] + end_logits[None, :]
    inside = in_paragraph[:, None] & in_paragraph[None, :]
    candidates = inside.triu().tril(max_tokens - 1)  # a band: start <= end < start + max_tokens
    candidates[0, 0] = True

    best = scores.masked_fill(~candidates, -math.inf).argmax()
    return divmod(int(best), len(scores))
    # END SOLUTION
