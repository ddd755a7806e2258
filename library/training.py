"""The training loop and the loss curve that the labs share."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

from headwork.labs import Lab

WARM_UP = 0.1


def rate_at(fraction: float, peak: float) -> float:
    """The learning rate rises for a tenth of the run, and then falls to zero."""
    return peak * max(0.01, min(fraction / WARM_UP, (1 - fraction) / (1 - WARM_UP)))


def fit(
    lab: Lab,
    model: nn.Module,
    batch_losses: Callable[[], Mapping[str, Tensor]],
    *,
    peak_rate: float,
    weight_decay: float = 0.01,
    minutes: float = 1.5,
) -> dict[str, list[float]]:
    """Minimise the sum of the named losses, and return the history of each."""
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=weight_decay)
    history: dict[str, list[float]] = defaultdict(list)
    weights = [weight for weight in model.parameters() if weight.requires_grad]

    # Students read this file, and write the usual training step as an exercise.
    def find_gradients() -> float:
        losses = batch_losses()
        total = torch.stack(list(losses.values())).sum()
        found = torch.autograd.grad(total, weights, allow_unused=True)
        for weight, gradient in zip(weights, found, strict=True):
            weight.grad = None if gradient is None else torch.empty_like(weight).copy_(gradient)
        nn.utils.clip_grad_norm_(weights, 1.0)
        for name, loss in losses.items():
            history[name].append(loss.item())
        return total.item()

    model.train()
    for step in lab.training("training", minutes=minutes):
        optimizer.param_groups[0]["lr"] = rate_at(step.fraction, peak_rate)
        optimizer.step(find_gradients)
        step.status = "  ".join(f"{name} {fmean(h[-20:]):.3f}" for name, h in history.items())
    model.eval()
    lab.record(steps=max(map(len, history.values())))
    return dict(history)


def loss_figure(
    history: Mapping[str, Sequence[float]], levels: Mapping[str, Mapping[str, float]] | None = None
) -> Figure:
    """A panel for each loss. ``levels`` adds labelled lines to it, such as a baseline's loss."""
    figure = Figure(figsize=(1 + 5 * len(history), 3.8), layout="constrained")
    panels = figure.subplots(1, len(history), squeeze=False)[0]
    for axes, (name, losses) in zip(panels, history.items(), strict=True):
        window = math.ceil(len(losses) / 40)
        smooth = [fmean(losses[max(0, end - window) : end]) for end in range(1, len(losses) + 1)]
        axes.plot(losses, color="C0", alpha=0.2)
        axes.plot(smooth, color="C0", label="training")
        for number, (label, level) in enumerate((levels or {}).get(name, {}).items(), 1):
            axes.axhline(level, color=f"C{number}", linestyle="--", label=f"{label}: {level:.2f}")
        axes.set(title=name, xlabel="step", ylabel="cross-entropy (nats)")
        axes.legend()
    return figure


def unigram_loss(training: Tensor, held_out: Tensor, vocab_size: int) -> float:
    """The held-out loss of a model that knows only how common each token is (add-one counts)."""
    counts = torch.bincount(training.flatten(), minlength=vocab_size).double() + 1
    return -(counts / counts.sum()).log()[held_out.flatten()].mean().item()
