"""GPT: a decoder that predicts the next token, and the cache that makes it generate quickly.

Throughout this file:

- In a mask, ``True`` means "may attend".
- ``past`` counts the tokens that are in the cache already, and may be 0. ``new`` counts those of
  this call, and is at least 1. A cache of ``None`` means that there is no past.
- A function never modifies its arguments, a cache included, and a module remembers nothing between
  calls. So one cache can be continued in two different ways.
- Results follow their inputs' dtype and device; given token ids, they follow the weights'.
- Gradients reach every weight and every floating-point input, except that they need not flow into
  or out of a cache.
- You may call ``F.scaled_dot_product_attention``. The ``transformers`` library is off limits.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

# What one attention layer keeps of the tokens so far: (keys, values), oldest token first.
KeysValues = tuple[
    Float[Tensor, "batch heads length d_head"], Float[Tensor, "batch heads length d_head"]
]


@dataclass(frozen=True)
class Config:
    """The sizes of a model."""

    vocab_size: int
    context: int  # the most tokens that it can read
    d_model: int
    num_heads: int  # divides d_model
    num_blocks: int  # at least 1
    dropout: float = 0.0


def cache_mask(new: int, past: int) -> Bool[Tensor, "new past+new"]:
    """Let each new token attend to all the cached tokens, to earlier new tokens and to itself.

    There is a row for each new token. There is a column for every token, the cached ones first.
    The mask is on the CPU.

    >>> cache_mask(new=2, past=3)
    tensor([[ True,  True,  True,  True, False],
            [ True,  True,  True,  True,  True]])
    """
    raise NotImplementedError


class CausalSelfAttention(nn.Module):
    """Multi-head attention of new tokens to themselves and to all that came before."""

    def __init__(self, d_model: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.qkv_proj = nn.Linear(d_model, 3 * d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(
        self, x: Float[Tensor, "batch new d_model"], cache: KeysValues | None = None
    ) -> tuple[Float[Tensor, "batch new d_model"], KeysValues]:
        """Return ``(output, (keys, values))``: the new tokens' output, and the longer cache.

        - The first ``d_model`` outputs of ``qkv_proj`` are the query, the next the key, and the
          last the value. Within each, head 0 has the first ``d_head = d_model // num_heads``
          features, head 1 the next, and so on.
        - Each head attends with scores scaled by ``1 / sqrt(d_head)``, as ``cache_mask`` allows.
          The heads' results, side by side, pass through ``out_proj``.
        - Scores may be anywhere from -1,000,000 to 1,000,000. A masked token gets no weight even
          when the allowed ones score that low.
        - The returned keys and values are ``[batch, heads, past + new, d_head]``: those of
          ``cache``, followed by the new tokens'. They are returned even if ``cache`` is ``None``.
        - There is no dropout, residual connection or normalisation here.

        >>> layer = CausalSelfAttention(d_model=1, num_heads=1).requires_grad_(False)
        >>> layer.qkv_proj.weight[:] = torch.tensor([[0.0], [1.0], [10.0]])  # 0, x and 10x
        >>> layer.qkv_proj.bias[:], layer.out_proj.weight[:], layer.out_proj.bias[:] = 0, 1, 0
        >>> _, cache = layer(torch.tensor([[[1.0]]]))
        >>> output, (keys, values) = layer(torch.tensor([[[3.0], [8.0]]]), cache)
        >>> keys.flatten(), values.flatten()
        (tensor([1., 3., 8.]), tensor([10., 30., 80.]))
        >>> output.flatten().round()  # queries of 0 attend evenly: the mean of two, then of three
        tensor([20., 40.])
        """
        raise NotImplementedError


class Block(nn.Module):
    """One of GPT's layers. Tokens exchange information, and then each is processed on its own."""

    def __init__(self, d_model: int, num_heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(d_model)
        self.attention = CausalSelfAttention(d_model, num_heads)
        self.mlp_norm = nn.LayerNorm(d_model)
        self.mlp = nn.Sequential(
            nn.Linear(d_model, 4 * d_model),
            nn.GELU(approximate="tanh"),
            nn.Linear(4 * d_model, d_model),
        )
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, x: Float[Tensor, "batch new d_model"], cache: KeysValues | None = None
    ) -> tuple[Float[Tensor, "batch new d_model"], KeysValues]:
        """Return ``(output, (keys, values))``, with the cache as the attention has extended it.

        ``x`` is a running sum, the *stream*, to which two sublayers add in turn: ``attention``,
        then the feed-forward network ``mlp``. Each reads the stream through its own norm. Its
        result passes through ``dropout``, and is added to the stream, which is itself never
        normalised or dropped. Dropout acts only in training, and draws afresh each time.

        >>> block = Block(d_model=2, num_heads=1).requires_grad_(False)
        >>> block.attention.out_proj.weight[:], block.attention.out_proj.bias[:] = 0, 10
        >>> block.mlp[2].weight[:], block.mlp[2].bias[:] = 0, 100  # they give 10 and 100
        >>> output, (keys, values) = block(torch.tensor([[[1.0, 2.0]]]))
        >>> output, keys.shape
        (tensor([[[111., 112.]]]), torch.Size([1, 1, 1, 2]))
        """
        raise NotImplementedError


class Embeddings(nn.Module):
    """A learned vector for each token, and one for each position."""

    def __init__(self, vocab_size: int, context: int, d_model: int) -> None:
        super().__init__()
        self.context = context
        self.tokens = nn.Embedding(vocab_size, d_model)
        self.positions = nn.Embedding(context, d_model)
        # Small, because GPT also scores its predictions with the table of tokens.
        nn.init.normal_(self.tokens.weight, std=0.02)
        nn.init.normal_(self.positions.weight, std=0.02)

    def forward(
        self, token_ids: Int[Tensor, "batch new"], past: int = 0
    ) -> Float[Tensor, "batch new d_model"]:
        """Each token's vector plus its position's, with no scaling.

        Positions count from 0, and in every row ``past`` tokens came before these. Raises
        ``ValueError`` if the past and the new tokens together are more than ``context``.

        >>> embeddings = Embeddings(vocab_size=2, context=4, d_model=1).requires_grad_(False)
        >>> embeddings.tokens.weight[:] = torch.tensor([[10.0], [20.0]])
        >>> embeddings.positions.weight[:] = torch.tensor([[0.0], [1.0], [2.0], [3.0]])
        >>> embeddings(torch.tensor([[1, 0]]), past=2).tolist()
        [[[22.0], [13.0]]]
        """
        raise NotImplementedError


class GPT(nn.Module):
    """The whole model, laid out as GPT-2 is."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.embeddings = Embeddings(config.vocab_size, config.context, config.d_model)
        self.blocks = nn.ModuleList(
            Block(config.d_model, config.num_heads, config.dropout)
            for _ in range(config.num_blocks)
        )
        self.final_norm = nn.LayerNorm(config.d_model)

    def forward(
        self, token_ids: Int[Tensor, "batch new"], cache: list[KeysValues] | None = None
    ) -> tuple[Float[Tensor, "batch new vocab"], list[KeysValues]]:
        """Return ``(logits, cache)``: at each new position, a score for every possible next token.

        - The tokens pass through ``embeddings``, every block in order, and ``final_norm``. The
          only dropout is the blocks' own.
        - The head is tied, and has no weights or bias of its own: a token's logit is the dot
          product of that result with the token's row of ``embeddings.tokens``. Gradients reach
          the table through both of its uses.
        - A cache is a list with one ``(keys, values)`` for each block, in order. ``token_ids``
          holds only the tokens that follow the cached ones, and their positions continue from
          there. The returned list covers the past and the new tokens.
        - Too many tokens for the context raise ``ValueError``, as in ``Embeddings``.

        >>> model = GPT(Config(vocab_size=5, context=8, d_model=6, num_heads=2, num_blocks=4))
        >>> whole, _ = model(torch.tensor([[4, 0, 2]]))
        >>> _, cache = model(torch.tensor([[4, 0]]))
        >>> last, cache = model(torch.tensor([[2]]), cache)
        >>> last.shape, len(cache), cache[0][0].shape
        (torch.Size([1, 1, 5]), 4, torch.Size([1, 2, 3, 3]))
        >>> torch.allclose(last, whole[:, 2:], atol=1e-4)  # the cache changes only the cost
        True
        """
        raise NotImplementedError


def next_token_loss(
    logits: Float[Tensor, "batch length vocab"], token_ids: Int[Tensor, "batch length"]
) -> Float[Tensor, ""]:
    """The mean cross-entropy of each position's prediction of the token after it.

    ``logits`` are what a model gave for these very ``token_ids``: neither has been shifted. The
    last position of a row has no token to predict, and the mean is over all the others of the
    batch. There is no padding, so every id counts. ``length`` is at least 2.

    Logarithms are natural. Logits may be anywhere from -1,000 to 1,000, where a plain ``exp`` gives
    0 or infinity. Torch's own losses are allowed.

    >>> logits = torch.tensor([[[0.5, 0.5], [0.75, 0.25], [0.1, 0.9]]]).log()
    >>> loss = next_token_loss(logits, torch.tensor([[0, 0, 1]]))
    >>> round(loss.item(), 3)  # the mean of -log(0.5) and -log(0.25)
    1.04
    """
    raise NotImplementedError


def generate(
    model: Callable[..., tuple[Tensor, list[KeysValues]]],
    prompt: Int[Tensor, "batch length"],
    max_new_tokens: int,
) -> Int[Tensor, "batch length+max_new_tokens"]:
    """The prompt, with each row continued by its likeliest next token ``max_new_tokens`` times.

    ``model(token_ids, cache)`` returns logits ``[batch, new, vocab]`` for the tokens that it is
    fed, and a cache that covers them too. It may be a plain function: do nothing but call it.

    - Use the cache: feed the model no token twice. The first call has no cache, and each later one
      gets the cache that the call before it returned. All the rows go through together.
    - Call the model with gradient tracking off, and leave that setting as you found it.
    - There is no end token. The prompt is not empty, and ``max_new_tokens`` may be 0. The result
      fits in the model's context.

    >>> def counter(token_ids, cache=None):  # it always expects the next digit
    ...     return F.one_hot((token_ids + 1) % 10, num_classes=10).float(), []
    >>> generate(counter, torch.tensor([[5, 2], [0, 8]]), max_new_tokens=3)
    tensor([[5, 2, 3, 4, 5],
            [0, 8, 9, 0, 1]])
    """
    raise NotImplementedError


def count_parameters(config: Config) -> int:
    """How many numbers ``GPT(config)`` learns, as an ``int``. A shared weight counts once.

    Read the constructors above, and use arithmetic: the model may be far too large to build.
    Asking a module for its ``parameters`` or its ``state_dict`` is off limits.

    >>> count_parameters(Config(vocab_size=10, context=4, d_model=2, num_heads=1, num_blocks=1))
    106
    """

    raise NotImplementedError
