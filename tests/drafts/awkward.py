"""Hard to guess. Arguments are not modified. Results follow their inputs' device."""

from collections.abc import Callable

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

Sums = tuple[Float[Tensor, "rows 1"], Float[Tensor, "rows width"]]


def picked(logits: Float[Tensor, "... vocab"], targets: Int[Tensor, "..."]):
    """The mean logit of the targets that are not -100. Torch's ``nll_loss`` is off limits.

    >>> round(picked(torch.tensor([[1.0, 2.0], [3.0, 4.0]]), torch.tensor([1, -100])).item(), 2)
    2.0
    """
    return logits.gather(-1, targets.clamp(min=0)[..., None])[targets >= 0].mean()


def gain(log_probs: Float[Tensor, "rows width"], bonus: Float[Tensor, "rows"], clip: float = 0.2):
    """``bonus`` never requires a gradient."""
    return log_probs.exp().clamp(max=1 - clip) * bonus[:, None]


def centred(rewards: Float[Tensor, "batch"], group_size: int):
    """Less the group's mean. Nothing here needs a gradient."""
    groups = rewards.view(-1, group_size)
    return (groups - groups.mean(1, keepdim=True)).flatten()


def added(sums: Sums, x: Float[Tensor, "rows width"]):
    """Nothing here needs a gradient."""
    return sums[0] * sums[1] + x


def after(ids: Int[Tensor, "batch length"], mark_id: int):
    """The ids that follow a mark, and -100 elsewhere.

    >>> after(torch.tensor([[7, 50, 8, 50, 9]]), 50)
    tensor([[-100, -100,    8, -100,    9]])
    """
    return ids.where(ids.roll(1, 1) == mark_id, -100)


def running(x: Float[Tensor, "batch new"], cache=None, report: Callable | None = None):
    """Running sums, and the cache that continues them. Nothing here needs a gradient."""
    sums = x.cumsum(1)
    if cache is not None:
        sums = sums + cache
    if report:
        print("done", 1)
    return sums, sums[:, -1:]


def joined(word: tuple[bytes, ...]):
    """Neighbours in pairs.

    >>> joined((b"a", b"b", b"c", b"d"))
    (b'ab', b'bc', b'cd')
    """
    return tuple(a + b for a, b in zip(word, word[1:]))


def ranks(model: nn.Module, extra: int):
    """Each parameter's number of axes, plus ``extra``.

    >>> for rank in ranks(nn.Linear(2, 3), 5):
    ...     print("rank", rank)
    rank 7
    rank 6
    """
    return [p.ndim + extra for p in model.parameters()]
