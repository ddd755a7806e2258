"""Training: the loss, the optimizer, and what keeps a long run stable and within memory.

Throughout this file:

- A target of ``IGNORE`` marks a position that does not count, such as padding.
- A function modifies nothing but what its docstring names.
- Tensors are float32 or float64, and need not be contiguous. Results follow their inputs' dtype and
  device. Where a ``float`` is returned, a 0-d tensor that tracks no gradient will do too.
- Torch's own version of an exercise is off limits in it, as each docstring says. The
  ``transformers`` library is off limits everywhere.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

IGNORE = -100

# What an online softmax keeps of each query's keys so far: (highest, total, weighted).
Summary = tuple[
    Float[Tensor, "... queries 1"],
    Float[Tensor, "... queries 1"],
    Float[Tensor, "... queries d_value"],
]


def cross_entropy(
    logits: Float[Tensor, "... vocab"], targets: Int[Tensor, "..."]
) -> Float[Tensor, ""]:
    """The mean of ``-log softmax(logits)[target]`` over the positions that count.

    - ``targets`` has one axis or more, and holds the right token for each position: nothing needs
      shifting. A position whose target is ``IGNORE`` counts in neither the sum nor the divisor.
    - Logarithms are natural. Logits may be anywhere from -10,000 to 10,000, where a plain ``exp``
      gives 0 or infinity. The loss and its gradient must be right there too.
    - Gradients reach ``logits``. If no position counts, the loss is 0, and ``backward()`` still
      works and gives gradients of 0.
    - Torch's ``cross_entropy``, ``nll_loss``, ``softmax``, ``log_softmax``, ``logsumexp`` and
      ``logcumsumexp`` are off limits.

    >>> logits = torch.tensor([[1000.0, 1000.0], [3.0, 9.0], [-500.0, -490.0]])
    >>> loss = cross_entropy(logits, torch.tensor([1, IGNORE, 0]))
    >>> round(loss.item(), 2)  # the mean of 0.69 and 10.00
    5.35
    """
    raise NotImplementedError


class AdamW(torch.optim.Optimizer):
    """Adam, with weight decay kept apart from the gradient.

    The base class provides ``zero_grad``, ``state_dict`` and ``load_state_dict``, and these:

    - ``self.param_groups``, a list of dicts. Each has a list ``"params"``, and that group's
      ``"lr"``, ``"betas"``, ``"eps"`` and ``"weight_decay"``.
    - ``self.state[parameter]``, a dict that is empty until you put something in it.
    """

    def __init__(
        self,
        params: Iterable[Tensor] | Iterable[dict[str, Any]],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, defaults)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update, in place, each parameter ``p`` that has a gradient ``g``::

            m = beta1 * m + (1 - beta1) * g           m_hat = m / (1 - beta1 ** t)
            v = beta2 * v + (1 - beta2) * g ** 2      v_hat = v / (1 - beta2 ** t)
            p = p - lr * weight_decay * p - lr * m_hat / (sqrt(v_hat) + eps)

        - ``m`` and ``v`` start as zeros. ``t`` counts this parameter's updates, and is 1 in its
          first. On the right of the last line, ``p`` is the value from before this step.
        - A parameter whose ``grad`` is ``None`` is skipped: it does not decay, and its ``m``, ``v``
          and ``t`` stay as they are. A gradient of zeros is a gradient like any other.
        - The settings are those of the parameter's group, and may be changed between steps.
        - Keep all that you remember in ``self.state[p]``, as tensors and numbers under any names.
          A new optimizer that loads the ``state_dict()`` then goes on as this one would have.
        - Gradients are left as they are. ``step`` may be called with gradient tracking on or off.
        - If there is a ``closure``, first call it once, with gradient tracking on: it computes the
          gradients. Return what it returned, or ``None`` if there is no closure.
        - Torch's own Adam and AdamW are off limits.

        >>> p = nn.Parameter(torch.tensor([10.0, 10.0]))
        >>> optimizer = AdamW([p], lr=0.1, weight_decay=0.5)
        >>> p.grad = torch.tensor([2.0, -3000.0])
        >>> optimizer.step()
        >>> p.data  # decay takes 0.5, and the first step is lr long, whatever the gradient's size
        tensor([9.4000, 9.6000])
        """
        raise NotImplementedError


def parameter_groups(model: nn.Module, weight_decay: float) -> list[dict[str, Any]]:
    """Two groups for an optimizer: first the parameters that decay, and then those that do not.

    - A parameter decays if it has two axes or more, as a linear layer's matrix and a table of
      embeddings do. Biases, the gains of norms and lone numbers have fewer. Names play no part.
    - Each group is a dict of just two entries: ``"params"``, a list of the model's own parameters
      in the order of ``model.parameters()``, and ``"weight_decay"``, which is 0 in the second.
    - A frozen parameter, whose ``requires_grad`` is false, is in neither group. One that two layers
      share is listed once. Both groups are there even if a list is empty.

    >>> model = nn.Sequential(nn.Linear(2, 3), nn.RMSNorm(3))
    >>> for group in parameter_groups(model, weight_decay=0.1):
    ...     print(group["weight_decay"], [tuple(p.shape) for p in group["params"]])
    0.1 [(3, 2)]
    0.0 [(3,), (3,)]
    """
    raise NotImplementedError


def scheduled_rate(
    step: int, peak: float, warmup_steps: int, total_steps: int, floor: float = 0.0
) -> float:
    """The learning rate at ``step``, which counts from 0.

    - It rises in a straight line, from 0 at step 0 to ``peak`` at step ``warmup_steps``.
    - It then falls along half a period of a cosine, from ``peak`` to ``floor`` at step
      ``total_steps``, and stays at ``floor`` for ever after.
    - ``0 <= warmup_steps < total_steps`` and ``0 <= floor <= peak``. With no warm-up, step 0 is at
      the peak.
    - Torch's schedulers are off limits.

    >>> [round(scheduled_rate(step, 10.0, 2, 5, floor=2.0), 3) for step in range(7)]
    [0.0, 5.0, 10.0, 8.0, 4.0, 2.0, 2.0]
    """
    raise NotImplementedError


def clip_gradients(parameters: Iterable[Tensor], max_norm: float) -> float:
    """Shrink the gradients if their global norm is above ``max_norm``. Return the norm they had.

    - The global norm is the square root of the sum of the squares of every number in every
      ``grad``. If it is above ``max_norm``, multiply every ``grad`` by ``max_norm / norm``.
      Otherwise leave them as they are. You may add 1e-6 to that divisor, as torch does.
    - A ``grad`` of ``None`` stays ``None``. With no gradients at all, the norm is 0.
    - ``parameters`` may be a generator, as ``model.parameters()`` is. Gradients lie between
      -1,000,000 and 1,000,000, and ``max_norm`` is positive.
    - Torch's ``clip_grad_norm_``, ``clip_grads_with_norm_`` and ``get_total_norm`` are off limits.

    >>> a, b = nn.Parameter(torch.zeros(2)), nn.Parameter(torch.zeros(1))
    >>> a.grad, b.grad = torch.tensor([2.0, -4.0]), torch.tensor([4.0])
    >>> float(clip_gradients([a, b], max_norm=3.0))
    6.0
    >>> a.grad.round(decimals=3), b.grad.round(decimals=3)
    (tensor([ 1., -2.]), tensor([2.]))
    """
    raise NotImplementedError


def accumulate_gradients(
    model: nn.Module,
    micro_batches: Sequence[tuple[Int[Tensor, "rows length"], Int[Tensor, "rows length"]]],
) -> float:
    """Give the model the gradients of one large batch, a piece at a time. Return that batch's loss.

    - Each micro-batch is ``(inputs, targets)``, and ``model(inputs)`` gives logits
      ``[rows, length, vocab]`` that line up with the targets. Micro-batches may differ in shape.
    - The loss is the mean cross-entropy of all the targets that count, in whichever micro-batch.
      At least one target counts, but a micro-batch may have none that does.
    - Afterwards each parameter's ``grad`` is the gradient of that loss alone, whatever it held
      before. Where the loss does not depend on a parameter, ``None`` and zeros both do.
    - Call the model in the mode that it is in, and leave that mode and its weights as they are.
    - Save memory: feed the model one micro-batch at a time, and finish the backward pass of each
      before you feed it the next.
    - You may call ``cross_entropy``, or torch's own losses.

    >>> model = nn.Embedding.from_pretrained(torch.tensor([[0.75, 0.25]]).log(), freeze=False)
    >>> inputs = torch.tensor([[0, 0, 0]])
    >>> first, second = torch.tensor([[0, 0, 0]]), torch.tensor([[1, IGNORE, IGNORE]])
    >>> loss = accumulate_gradients(model, [(inputs, first), (inputs, second)])
    >>> round(float(loss), 3)  # the mean of 0.288, 0.288, 0.288 and 1.386
    0.562
    >>> bool(model.weight.grad.abs().max() < 1e-6)  # 3 to 1 is just what the model predicts
    True
    """
    raise NotImplementedError


def add_tile(
    summary: Summary,
    scores: Float[Tensor, "... queries keys"],
    values: Float[Tensor, "... keys d_value"],
) -> Summary:
    """One step of an online softmax: a new summary, which covers these keys too.

    For each query, a summary is a tuple of three things about all the keys so far::

        highest  = the largest score
        total    = the sum of exp(score - highest)
        weighted = the sum of exp(score - highest) * value

    So ``weighted / total`` is attention's output. Do not divide here.

    - Scores may be anywhere from -1,000,000 to 1,000,000. A score of ``-inf`` is a masked key,
      which adds nothing.
    - The summary of no keys is ``(-inf, 0, 0)``. That is also the result for a query all of whose
      keys so far are masked: there is never a NaN.
    - The leading axes ``...`` are the same in every tensor, and there may be none. There is at
      least one key. No argument requires a gradient.

    >>> summary = torch.tensor([[0.0]]), torch.tensor([[2.0]]), torch.tensor([[60.0]])
    >>> scores = torch.tensor([[math.log(2), -math.inf]])  # the old keys now weigh half as much
    >>> add_tile(summary, scores, values=torch.tensor([[10.0], [99.0]]))
    (tensor([[0.6931]]), tensor([[2.]]), tensor([[40.]]))
    """
    raise NotImplementedError


def tiled_attention(
    query: Float[Tensor, "... queries d_key"],
    key: Float[Tensor, "... keys d_key"],
    value: Float[Tensor, "... keys d_value"],
    tile: int,
    causal: bool = False,
) -> Float[Tensor, "... queries d_value"]:
    """Attention's output, ``softmax(query @ key.mT / sqrt(d_key)) @ value``, a tile at a time.

    - Compute the scores of up to ``tile`` queries with up to ``tile`` keys at a time. ``tile`` is
      at least 1, need not divide the lengths, and may exceed them.
    - Never make scores or a mask for more queries or more keys than that, and do not keep the
      scores of finished tiles. Copies of the arguments, and sums for all the queries, are fine. The
      tests measure the tensors that you make, so compute with torch.
    - With ``causal``, there are as many queries as keys, and query ``i`` attends only to keys 0 to
      ``i``. Scores may be anywhere from -1,000,000 to 1,000,000, and a masked key gets no weight
      even when the allowed ones score that low.
    - The leading axes ``...`` are the same in every tensor, and there may be none. There is at
      least one query and one key. No argument requires a gradient.
    - You may call ``add_tile``. Torch's own attention is off limits.

    >>> query, key = torch.zeros(3, 1), torch.ones(3, 1)  # equal scores, so each output is a mean
    >>> value = torch.tensor([[10.0], [20.0], [60.0]])
    >>> tiled_attention(query, key, value, tile=2, causal=True).tolist()
    [[10.0], [15.0], [30.0]]
    """
    raise NotImplementedError
