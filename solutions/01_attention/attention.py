"""Attention: masks, scaled dot products, heads and positions.

Throughout this file:

- In a mask, ``True`` means "may attend".
- A function never modifies its arguments.
- Results follow their inputs' dtype and device.
- Torch's own attention functions and layers, and the ``transformers`` library, are off limits.
"""

import math

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn


def padding_mask(
    token_ids: Int[Tensor, "batch keys"], pad_id: int
) -> Bool[Tensor, "batch 1 1 keys"]:
    """Let every query attend to the real tokens of its sequence, and to no padding.

    Padding may be anywhere in a row, and any id may be the pad id. The two axes of size 1 let the
    mask broadcast over heads and queries.

    >>> padding_mask(torch.tensor([[7, 0, 4, 0]]), pad_id=0)
    tensor([[[[ True, False,  True, False]]]])
    """
    # BEGIN SOLUTION
    is_real = token_ids != pad_id
    return is_real[:, None, None, :]
    # END SOLUTION


def causal_mask(length: int) -> Bool[Tensor, "length length"]:
    """Let each position attend to itself and to earlier positions.

    Row ``i`` is the query, column ``j`` the key, and ``True`` means "may attend".

    >>> causal_mask(2)
    tensor([[ True, False],
            [ True,  True]])
    """
    # BEGIN SOLUTION
    return torch.ones(length, length, dtype=torch.bool).tril()
    # END SOLUTION


def scaled_dot_product_attention(
    query: Float[Tensor, "*batch queries d_key"],
    key: Float[Tensor, "*batch keys d_key"],
    value: Float[Tensor, "*batch keys d_value"],
    mask: Bool[Tensor, "..."] | None = None,
) -> tuple[Float[Tensor, "*batch queries d_value"], Float[Tensor, "*batch queries keys"]]:
    """Give each query an average of the values, weighted by how well their keys match it.

    A score is a query's dot product with a key, over ``sqrt(d_key)``. A query's weights are the
    softmax of its scores over the keys that it may attend to. Returns ``(output, weights)``.

    - There may be any number of leading dimensions, or none. ``d_value`` may differ from ``d_key``.
    - ``mask`` broadcasts to the shape of the weights. Masked weights are exactly 0.
    - Scores may be anywhere from -10,000 to 10,000, where a plain ``exp`` gives 0 or infinity.
    - Gradients reach ``query``, ``key`` and ``value``.
    - A query with no allowed key gets zero weights, a zero output and finite gradients.

    >>> query, key = torch.tensor([[1.0]]), torch.tensor([[0.0], [math.log(3)], [9.0]])
    >>> value, mask = torch.tensor([[4.0], [8.0], [99.0]]), torch.tensor([True, True, False])
    >>> output, weights = scaled_dot_product_attention(query, key, value, mask)
    >>> round(output.item(), 4), weights
    (7.0, tensor([[0.2500, 0.7500, 0.0000]]))
    """
    # BEGIN SOLUTION
    d_key = key.shape[-1]
    scores = query @ key.transpose(-2, -1) / math.sqrt(d_key)
    if mask is not None:
        # The lowest finite number, because the softmax of a whole row of -inf is NaN.
        scores = scores.masked_fill(~mask, torch.finfo(scores.dtype).min)
    weights = scores.softmax(dim=-1)
    if mask is not None:
        # A query with no allowed key has equal scores, so its weights came out equal, not zero.
        weights = weights.masked_fill(~mask, 0.0)
    return weights @ value, weights
    # END SOLUTION


def split_heads(
    x: Float[Tensor, "batch length d_model"], num_heads: int
) -> Float[Tensor, "batch heads length d_head"]:
    """Deal each token's features out to the heads, ``d_head = d_model // num_heads`` to each.

    Head 0 has the first ``d_head`` features of every token, head 1 the next, and so on.
    ``num_heads`` divides ``d_model``. Gradients flow through, and ``x`` need not be contiguous.

    >>> split_heads(torch.tensor([[[1.0, 2, 3, 4], [5, 6, 7, 8]]]), num_heads=2).tolist()
    [[[[1.0, 2.0], [5.0, 6.0]], [[3.0, 4.0], [7.0, 8.0]]]]
    """
    # BEGIN SOLUTION
    batch, length, d_model = x.shape
    by_token = x.reshape(batch, length, num_heads, d_model // num_heads)
    return by_token.transpose(1, 2)
    # END SOLUTION


def merge_heads(
    x: Float[Tensor, "batch heads length d_head"],
) -> Float[Tensor, "batch length d_model"]:
    """Put each token's features from all heads side by side again: head 0's first, then head 1's.

    Gradients flow through. ``x`` need not be contiguous in memory: it may come from a transpose.

    >>> merge_heads(torch.tensor([[[[1.0, 2], [5, 6]], [[3, 4], [7, 8]]]])).tolist()
    [[[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]]]
    """
    # BEGIN SOLUTION
    batch, heads, length, d_head = x.shape
    by_token = x.transpose(1, 2)
    return by_token.reshape(batch, length, heads * d_head)
    # END SOLUTION


class MultiHeadAttention(nn.Module):
    """Several attentions side by side, each on its own slice of the projected features."""

    def __init__(self, d_model: int, num_heads: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.q_proj = nn.Linear(d_model, d_model)
        self.k_proj = nn.Linear(d_model, d_model)
        self.v_proj = nn.Linear(d_model, d_model)
        self.out_proj = nn.Linear(d_model, d_model)

    def forward(
        self,
        query: Float[Tensor, "batch queries d_model"],
        key: Float[Tensor, "batch keys d_model"],
        value: Float[Tensor, "batch keys d_model"],
        mask: Bool[Tensor, "..."] | None = None,
    ) -> tuple[Float[Tensor, "batch queries d_model"], Float[Tensor, "batch heads queries keys"]]:
        """Project the three inputs, attend within each head, merge the heads and project again.

        Returns ``(output, weights)``, with every head's own weights. Heads are laid out as in
        ``split_heads``, and each attends exactly as ``scaled_dot_product_attention`` does. ``mask``
        broadcasts to ``[batch, heads, queries, keys]``. Gradients reach the inputs and the four
        projections. There is no dropout, residual connection or normalisation here.

        >>> layer, x = MultiHeadAttention(d_model=6, num_heads=3), torch.ones(1, 2, 6)
        >>> output, weights = layer(x, x, x, mask=torch.tensor([[True, False], [True, True]]))
        >>> output.shape, weights.shape
        (torch.Size([1, 2, 6]), torch.Size([1, 3, 2, 2]))
        >>> weights[0, 0].detach()  # the two tokens are alike, so the second attends evenly
        tensor([[1.0000, 0.0000],
                [0.5000, 0.5000]])
        """
        # BEGIN SOLUTION
        queries = split_heads(self.q_proj(query), self.num_heads)
        keys = split_heads(self.k_proj(key), self.num_heads)
        values = split_heads(self.v_proj(value), self.num_heads)
        attended, weights = scaled_dot_product_attention(queries, keys, values, mask)
        return self.out_proj(merge_heads(attended)), weights
        # END SOLUTION


def sinusoidal_positions(length: int, d_model: int) -> Float[Tensor, "length d_model"]:
    """A float32 table whose row ``p`` encodes position ``p``, counting from 0.

    Column ``2i`` holds the sine of ``p / 10000 ** (2i / d_model)``, and column ``2i + 1`` the
    cosine of the same angle. ``d_model`` may be odd: the last column is then a sine.

    >>> sinusoidal_positions(2, 4)  # row 1 has the angles 1 and 1/100
    tensor([[0.0000, 1.0000, 0.0000, 1.0000],
            [0.8415, 0.5403, 0.0100, 0.9999]])
    """
    # BEGIN SOLUTION
    positions = torch.arange(length)[:, None]
    columns = torch.arange(d_model)
    pair_starts = columns - columns % 2  # 0, 0, 2, 2, 4, 4, ...
    angles = positions / 10_000 ** (pair_starts / d_model)
    return torch.where(columns % 2 == 0, angles.sin(), angles.cos())
    # END SOLUTION
