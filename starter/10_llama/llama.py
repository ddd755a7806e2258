"""Llama: the decoder behind most open language models, and a mixture of experts.

Throughout this file:

- ``past`` counts the tokens that are in the cache already, and may be 0. ``new`` counts those of
  this call, and is at least 1. A cache of ``None`` means that there is no past.
- A function never modifies its arguments, a cache included, and a module remembers nothing between
  calls. So one cache can be continued in two different ways.
- Results are on their inputs' device. Unless a docstring says otherwise, they have their inputs'
  dtype, which may be float16 or bfloat16; given token ids, they have the weights'. A module's
  weights have the dtype of its input. Inputs need not be contiguous in memory.
- Gradients reach every weight and every floating-point input that an output depends on. They need
  not flow from one call to another through a cache.
- You may call ``F.scaled_dot_product_attention`` and ``F.silu``. Torch's own RMS norm and the
  ``transformers`` library are off limits.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

# What one attention layer keeps of the tokens so far: (keys, values), oldest token first.
KeysValues = tuple[
    Float[Tensor, "batch kv_heads length d_head"], Float[Tensor, "batch kv_heads length d_head"]
]


@dataclass(frozen=True)
class Config:
    """The sizes of a model."""

    vocab_size: int
    d_model: int
    d_ff: int  # the width inside the feed-forward network
    num_blocks: int  # at least 1
    num_heads: int  # of queries; d_model // num_heads is whole and even
    num_kv_heads: int  # of keys, and of values; divides num_heads
    rotary_base: float = 10_000.0
    eps: float = 1e-5  # of every norm


class RMSNorm(nn.Module):
    """Scales each token's vector to a root mean square of 1, and then each feature by a gain."""

    def __init__(self, d_model: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch d_model"]:
        """Divide each vector by its root mean square, and multiply it by ``weight``.

        - ``eps`` is added to the mean of the squares, before the root is taken.
        - There may be any number of leading dimensions, or none.
        - Normalise in float32 whatever the dtype of ``x``: in float16, the square of 256 is already
          infinite. (Float64 may also stay as it is.) Return to the dtype of ``x`` afterwards,
          before ``weight`` is applied or after.

        >>> norm = RMSNorm(d_model=2).requires_grad_(False)
        >>> norm.weight[:] = torch.tensor([1.0, 10.0])
        >>> norm(torch.tensor([[1.0, 7.0], [-300.0, 300.0]]))  # divided by 5, and by 300
        tensor([[ 0.2000, 14.0000],
                [-1.0000, 10.0000]])
        """
        raise NotImplementedError


class SwiGLU(nn.Module):
    """The feed-forward network, in which one projection of a token gates another."""

    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(d_model, d_ff, bias=False)
        self.up_proj = nn.Linear(d_model, d_ff, bias=False)
        self.down_proj = nn.Linear(d_ff, d_model, bias=False)

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch d_model"]:
        """Multiply a gate and a content, feature by feature, and pass that through ``down_proj``.

        The gate is the SiLU of ``gate_proj``'s result, where the SiLU of ``z`` is ``z`` times the
        sigmoid of ``z``. The content is ``up_proj``'s result as it is. Both projections read ``x``,
        which may have any number of leading dimensions, or none.

        >>> mlp = SwiGLU(d_model=1, d_ff=1).requires_grad_(False)
        >>> mlp.gate_proj.weight[:], mlp.up_proj.weight[:], mlp.down_proj.weight[:] = 1, 2, 5
        >>> mlp(torch.tensor([[1.0], [-1.0]]))  # 5 * 0.731 * 2, and 5 * -0.269 * -2
        tensor([[7.3106],
                [2.6894]])
        """
        raise NotImplementedError


def rotary_angles(
    positions: Int[Tensor, " length"], d_head: int, base: float
) -> Float[Tensor, "length d_head//2"]:
    """The angle, in radians, by which each pair of a head's features turns at each position.

    A head has ``d_head // 2`` pairs, and ``d_head`` is even. From one position to the next, pair
    ``i`` turns by ``base ** (-2 * i / d_head)``, and at position 0 it has not turned. ``positions``
    may be any whole numbers from 0 up, in any order. The result is float32, and angles are not
    wrapped at a full turn.

    >>> rotary_angles(torch.tensor([0, 1, 7]), d_head=4, base=100.0)
    tensor([[0.0000, 0.0000],
            [1.0000, 0.1000],
            [7.0000, 0.7000]])
    """
    raise NotImplementedError


def apply_rotary(
    x: Float[Tensor, "*batch length d_head"], offset: int, base: float
) -> Float[Tensor, "*batch length d_head"]:
    """Turn each pair of each token's features by its angle from ``rotary_angles``.

    - The tokens stand at the positions ``offset``, ``offset + 1`` and so on. There may be any
      number of leading dimensions, or none.
    - The layout is *half-split*: pair ``i`` is the point whose first coordinate is feature ``i``,
      and whose second is feature ``i + d_head // 2``. It turns anticlockwise, from the first axis
      towards the second, and its new coordinates go back to the same two places.
    - Positions and angles need float32's precision, and no more, whatever the dtype of ``x``:
      bfloat16 cannot tell 256 from 257. Sines and cosines may be rounded to the dtype of ``x``.

    >>> x = torch.tensor([[1.0, 0.0, 0.0, 10.0]])  # the pairs are (1, 0) and (0, 10)
    >>> apply_rotary(x, offset=1, base=100.0)  # they turn by 1 and by 0.1
    tensor([[ 0.5403, -0.9983,  0.8415,  9.9500]])
    """
    raise NotImplementedError


def repeat_kv(
    x: Float[Tensor, "batch kv_heads length d_head"], num_heads: int
) -> Float[Tensor, "batch num_heads length d_head"]:
    """Keys or values for each of ``num_heads`` query heads, from the fewer heads that they share.

    ``kv_heads`` divides ``num_heads``, and may equal it. The query heads form ``kv_heads`` groups
    of equal size, and a group's members are neighbours: the first group gets head 0 of ``x``, the
    next head 1, and so on.

    >>> x = torch.tensor([10.0, 20.0]).view(1, 2, 1, 1)
    >>> repeat_kv(x, num_heads=6).flatten()
    tensor([10., 10., 10., 20., 20., 20.])
    """
    raise NotImplementedError


class GroupedQueryAttention(nn.Module):
    """Causal self-attention with rotary positions, in which query heads share keys and values."""

    def __init__(
        self, d_model: int, num_heads: int, num_kv_heads: int, rotary_base: float = 10_000.0
    ) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.num_kv_heads = num_kv_heads
        self.d_head = d_model // num_heads
        self.rotary_base = rotary_base
        self.q_proj = nn.Linear(d_model, d_model, bias=False)
        self.k_proj = nn.Linear(d_model, num_kv_heads * self.d_head, bias=False)
        self.v_proj = nn.Linear(d_model, num_kv_heads * self.d_head, bias=False)
        self.out_proj = nn.Linear(d_model, d_model, bias=False)

    def forward(
        self, x: Float[Tensor, "batch new d_model"], cache: KeysValues | None = None
    ) -> tuple[Float[Tensor, "batch new d_model"], KeysValues]:
        """Return ``(output, (keys, values))``: the new tokens' output, and the longer cache.

        - The queries have ``num_heads`` heads, and the keys and values ``num_kv_heads``. In each
          projection, head 0 has the first ``d_head`` features, head 1 the next, and so on.
        - In every head, queries and keys are turned as ``apply_rotary`` does, with
          ``rotary_base``. Values are not. The first new token's position is ``past``.
        - Query heads share keys and values as in ``repeat_kv``. Each new token attends to all the
          cached tokens, to earlier new ones and to itself, with scores scaled by
          ``1 / sqrt(d_head)``. The heads' results, side by side, pass through ``out_proj``.
        - The returned keys and values are ``[batch, num_kv_heads, past + new, d_head]``: those of
          ``cache``, followed by the new tokens'. Keys are cached *after* they have been turned.
          They are returned even if ``cache`` is ``None``.
        - There is no residual connection or normalisation here.

        >>> layer = GroupedQueryAttention(4, num_heads=2, num_kv_heads=1).requires_grad_(False)
        >>> layer.q_proj.weight[:], layer.out_proj.weight[:] = 0, torch.eye(4)
        >>> layer.k_proj.weight[:], layer.v_proj.weight[:] = torch.eye(4).chunk(2)  # halves of x
        >>> _, cache = layer(torch.tensor([[[1.0, 0, 10, 20]]]))
        >>> output, (keys, values) = layer(torch.tensor([[[1.0, 0, 30, 60]]]), cache)
        >>> keys[0, 0]  # the same key twice, at the positions 0 and 1
        tensor([[1.0000, 0.0000],
                [0.5403, 0.8415]])
        >>> output  # queries of 0 attend evenly, so both heads find the mean of the two values
        tensor([[[20., 40., 20., 40.]]])
        """
        raise NotImplementedError


class LlamaBlock(nn.Module):
    """One of Llama's layers: tokens exchange information, and then each is processed alone."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.attention_norm = RMSNorm(config.d_model, config.eps)
        self.attention = GroupedQueryAttention(
            config.d_model, config.num_heads, config.num_kv_heads, config.rotary_base
        )
        self.mlp_norm = RMSNorm(config.d_model, config.eps)
        self.mlp = SwiGLU(config.d_model, config.d_ff)

    def forward(
        self, x: Float[Tensor, "batch new d_model"], cache: KeysValues | None = None
    ) -> tuple[Float[Tensor, "batch new d_model"], KeysValues]:
        """Return ``(output, (keys, values))``, with the cache as the attention has extended it.

        ``x`` is a running sum, the *stream*, to which two sublayers add in turn: ``attention``,
        then the feed-forward network ``mlp``. Each reads the stream as it then is, through its own
        norm. The stream itself is never normalised, and there is no dropout.

        >>> config = Config(9, d_model=2, d_ff=3, num_blocks=1, num_heads=1, num_kv_heads=1)
        >>> block = LlamaBlock(config).requires_grad_(False)
        >>> block.attention.v_proj.weight[:] = block.attention.out_proj.weight[:] = torch.eye(2)
        >>> block.mlp.down_proj.weight[:] = 0  # the mlp adds 0, and the attention what it reads
        >>> output, (keys, values) = block(torch.tensor([[[1.0, 7.0]]]))
        >>> output
        tensor([[[1.2000, 8.4000]]])
        """
        raise NotImplementedError


class Llama(nn.Module):
    """The whole model, laid out as SmolLM2 and Llama 3.2 are."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.blocks = nn.ModuleList(LlamaBlock(config) for _ in range(config.num_blocks))
        self.final_norm = RMSNorm(config.d_model, config.eps)
        nn.init.normal_(self.embedding.weight, std=0.02)  # small, because it is the head too

    def forward(
        self, token_ids: Int[Tensor, "batch new"], cache: list[KeysValues] | None = None
    ) -> tuple[Float[Tensor, "batch new vocab"], list[KeysValues]]:
        """Return ``(logits, cache)``: at each new position, a score for every possible next token.

        - The tokens pass through ``embedding``, every block in order, and ``final_norm``. Their
          vectors are not scaled, and nothing is added to them for their positions.
        - The head is tied, and has no weights of its own: a token's logit is the dot product of
          that result with the token's row of ``embedding``. Gradients reach the table through both
          of its uses.
        - A cache is a list with one ``(keys, values)`` for each block, in order. ``token_ids``
          holds only the tokens that follow the cached ones. The returned list covers the past and
          the new tokens, however many they are.

        >>> model = Llama(Config(5, d_model=8, d_ff=6, num_blocks=3, num_heads=2, num_kv_heads=1))
        >>> whole, _ = model(torch.tensor([[4, 0, 2]]))
        >>> _, cache = model(torch.tensor([[4, 0]]))
        >>> last, cache = model(torch.tensor([[2]]), cache)
        >>> last.shape, len(cache), cache[0][0].shape
        (torch.Size([1, 1, 5]), 3, torch.Size([1, 1, 3, 4]))
        >>> torch.allclose(last, whole[:, 2:], atol=1e-4)  # the cache changes only the cost
        True
        """
        raise NotImplementedError


def cache_bytes(config: Config, batch: int, length: int, dtype: torch.dtype) -> int:
    """The size of a model's whole cache after ``batch`` texts of ``length`` tokens, as an ``int``.

    For each token, every block keeps a key and a value for each key-value head, and each of those
    has ``d_model // num_heads`` numbers. ``dtype`` is theirs, and may be any whose numbers take a
    whole number of bytes. ``length`` may be 0. Use arithmetic: the cache may be too large to build.

    >>> config = Config(100, d_model=8, d_ff=20, num_blocks=3, num_heads=2, num_kv_heads=1)
    >>> cache_bytes(config, batch=1, length=10, dtype=torch.float32)
    960
    """
    raise NotImplementedError


def route(
    logits: Float[Tensor, "*batch experts"], top_k: int
) -> tuple[Float[Tensor, "*batch top_k"], Int[Tensor, "*batch top_k"]]:
    """Return ``(weights, chosen)``: each token's ``top_k`` experts, and how much each one counts.

    ``chosen`` is a long tensor with the indices of a token's largest logits, the largest first.
    ``weights`` holds, in the same order, the softmax over those logits alone, so it sums to 1 for
    each token. ``top_k`` is from 1 to the number of experts, and no two of a token's logits are
    equal. They may all lie near 200, or near -200, where a plain ``exp`` gives infinity or 0. There
    may be any number of leading dimensions, or none.

    >>> route(torch.tensor([[0.2, 0.1, 0.6, 0.09]]).log(), top_k=2)
    (tensor([[0.7500, 0.2500]]), tensor([[2, 0]]))
    """
    raise NotImplementedError


class MixtureOfExperts(nn.Module):
    """Several feed-forward networks, of which each token uses a few. It can stand in for one."""

    def __init__(self, d_model: int, d_ff: int, num_experts: int, top_k: int) -> None:
        super().__init__()
        self.top_k = top_k
        self.router = nn.Linear(d_model, num_experts, bias=False)
        self.experts = nn.ModuleList(SwiGLU(d_model, d_ff) for _ in range(num_experts))

    def forward(
        self, x: Float[Tensor, "batch length d_model"]
    ) -> Float[Tensor, "batch length d_model"]:
        """For each token, the weighted sum of what its chosen experts make of it.

        - ``router`` gives a token's logits, from which its ``top_k`` experts and their weights
          follow as in ``route``. Gradients reach the router through those weights.
        - The point is to save work. Call each expert on the tokens that chose it, and on no others.
          It may get them in one call or in several, but none twice.
        - An expert may be chosen by every token: no token is ever turned away. One that no token
          chose may be skipped, or called on an empty tensor.

        >>> layer = MixtureOfExperts(1, 1, num_experts=3, top_k=2).requires_grad_(False)
        >>> layer.router.weight[:] = torch.tensor([[3.0], [1.0], [0.5]]).log()
        >>> for expert, result in zip(layer.experts, [4, 8, 1000]):  # what each makes of x = 1
        ...     expert.gate_proj.weight[:], expert.up_proj.weight[:] = 20, 0.05
        ...     expert.down_proj.weight[:] = result
        >>> round(layer(torch.ones(1, 1, 1)).item(), 3)  # 0.75 * 4 + 0.25 * 8
        5.0
        """
        raise NotImplementedError
