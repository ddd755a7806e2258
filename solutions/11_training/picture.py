"""Draws the handout's picture."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

TARGET = Path(__file__).parents[2] / "assignments" / "11_training" / "picture.png"
BLUE, ORANGE, GREEN, GREY = "#dbe7fa", "#fde7cf", "#d9efd9", "#5b6676"
STRONG = "#6f9be0"


def label(axes: Axes, x: float, y: float, text: str, colour: str = "black") -> None:
    axes.text(x, y, text, ha="center", va="center", fontsize=10, color=colour)


def box(axes: Axes, x: float, y: float, text: str, colour: str) -> None:
    frame = {"boxstyle": "round,pad=0.4", "facecolor": colour, "edgecolor": GREY}
    axes.text(x, y, text, ha="center", va="center", fontsize=10, bbox=frame)


def arrow(axes: Axes, *points: tuple[float, float]) -> None:
    axes.plot(*zip(*points[:-1], strict=True), color=GREY, linewidth=1)
    style = {"arrowstyle": "->", "color": GREY, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", points[-1], points[-2], arrowprops=style)


def draw_step(axes: Axes) -> None:
    x, heights = 1.9, [4.6, 3.9, 3.2, 2.1, 1.1]
    stages = ["model", "loss", "add to the gradients", "clip their norm", "AdamW's step"]
    for y, stage, colour in zip(heights, stages, [GREEN, BLUE, BLUE, ORANGE, ORANGE], strict=True):
        box(axes, x, y, stage, colour)
    for upper, lower in pairwise([5.45, *heights, 0.35]):
        arrow(axes, (x, upper - 0.15), (x, lower + 0.16))
    label(axes, x, 5.45, "a batch")
    label(axes, x, 0.35, "new weights")
    axes.add_patch(Rectangle((0.35, 2.8), 3.9, 2.25, fill=False, linestyle=":", edgecolor=GREY))
    arrow(axes, (1.08, 3.2), (0.65, 3.2), (0.65, 4.6), (1.6, 4.6))
    label(axes, 3.45, 4.7, "for each\nmicro-batch", GREY)
    arrow(axes, (3.05, 1.1), (2.5, 1.1))


def draw_schedule(axes: Axes) -> None:
    left, turn, end, low, floor, peak = 3.15, 3.5, 4.95, 0.6, 0.78, 1.9
    angles = np.linspace(0, np.pi)
    fall = np.interp(np.cos(angles), [-1, 1], [floor, peak])
    axes.plot([left, *np.linspace(turn, end), 5.2], [low, *fall, floor], color=STRONG, linewidth=2)
    axes.plot([left, left, 5.25], [2.05, low, low], color=GREY, linewidth=1)
    label(axes, 4.2, 2.3, "the learning rate")
    label(axes, 3.33, 0.4, "warm-up", GREY)
    label(axes, 4.3, 0.4, "cosine", GREY)
    label(axes, 5.08, 0.4, "floor", GREY)


def draw_tiles(axes: Axes) -> None:
    left, top, side, tile, length = 6.3, 4.75, 0.27, 3, 12
    for row in range(length):
        for column in range(length):
            now = (row // tile, column // tile) == (3, 2)
            colour = "white" if column > row else STRONG if now else BLUE
            corner = left + column * side, top - (row + 1) * side
            axes.add_patch(Rectangle(corner, side, side, facecolor=colour, edgecolor="#c9ced6"))
    span, bottom = tile * side, top - length * side
    for cut in range(length // tile + 1):
        axes.plot([left + cut * span] * 2, [bottom, top], color=GREY, linewidth=1.2)
        axes.plot([left, left + length * side], [top - cut * span] * 2, color=GREY, linewidth=1.2)
    axes.add_patch(Rectangle((left + 2 * span, bottom), span, span, fill=False, lw=2.5, zorder=3))
    box(axes, left + 2.5 * span, top - span / 2, "all masked: may be skipped", "white")
    label(axes, left + 2 * span, 5.45, "causal attention, with a tile of 3")
    label(axes, left + 2 * span, top + 0.2, "keys", GREY)
    label(axes, left - 0.38, top - 2 * span, "queries", GREY)
    for number in range(3):
        x = left + (number + 0.5) * span
        arrow(axes, (x, bottom - 0.03), (x, bottom - 0.36))
    box(axes, left + 1.5 * span, bottom - 0.52, "  highest, total, weighted   ", GREEN)
    caption = "Only the framed scores are in memory. Those\nto their left live on in the summary."
    label(axes, left + 2 * span, 0.45, caption, GREY)


def draw() -> Figure:
    figure = Figure(figsize=(10, 5.8))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 10), ylim=(0, 5.8))
    axes.axis("off")
    draw_step(axes)
    draw_schedule(axes)
    draw_tiles(axes)
    return figure


if __name__ == "__main__":
    draw().savefig(TARGET, dpi=100)
