"""Draws the handout's picture."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

TARGET = Path(__file__).parents[2] / "assignments" / "12_finetuning" / "picture.png"
BLUE, ORANGE, GREEN, PALE, GREY = "#dbe7fa", "#fde7cf", "#d9efd9", "#eceef1", "#5b6676"
CHAT = ["start", "user", "2 + 2", "?", "end", "start", "assistant", "Four", ".", "end", "end"]
REPLY = range(7, 10)


def label(axes: Axes, x: float, y: float, text: str, colour: str = "black") -> None:
    axes.text(x, y, text, ha="center", va="center", fontsize=10, color=colour)


def box(axes: Axes, x: float, y: float, size: tuple[float, float], text: str, colour: str) -> None:
    corner = x - size[0] / 2, y - size[1] / 2
    axes.add_patch(Rectangle(corner, *size, facecolor=colour, edgecolor=GREY, zorder=2))
    label(axes, x, y, text)


def arrow(axes: Axes, *points: tuple[float, float]) -> None:
    axes.plot(*zip(*points[:-1], strict=True), color=GREY, linewidth=1, zorder=1)
    line = {"arrowstyle": "->", "color": GREY, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", points[-1], points[-2], arrowprops=line, zorder=1)


def draw_lora(axes: Axes) -> None:
    label(axes, 0.25, 4.2, "x")
    arrow(axes, (0.4, 4.2), (0.65, 4.2), (0.65, 5.0), (4.2, 5.0), (4.2, 4.36))
    arrow(axes, (0.65, 4.2), (0.65, 3.3), (4.2, 3.3), (4.2, 4.04))
    arrow(axes, (4.36, 4.2), (4.7, 4.2))
    label(axes, 4.83, 4.2, "y")
    box(axes, 4.2, 4.2, (0.3, 0.3), "+", "white")
    box(axes, 2.2, 5.0, (1.3, 1.3), "W\nfrozen", BLUE)
    box(axes, 1.55, 3.3, (1.3, 0.24), "A", ORANGE)
    box(axes, 2.75, 3.3, (0.24, 1.3), "B", ORANGE)
    box(axes, 3.55, 3.3, (0.7, 0.32), "× α / r", "white")
    label(axes, 1.55, 2.95, "starts random", GREY)
    label(axes, 2.75, 2.48, "starts at zero", GREY)


def draw_labels(axes: Axes) -> None:
    label(axes, 0.45, 1.2, "token", GREY)
    label(axes, 0.45, 0.75, "label", GREY)
    for position, token in enumerate(CHAT):
        x, counts = 1.3 + 0.81 * position, position in REPLY
        box(axes, x, 1.2, (0.77, 0.36), token, GREEN if counts else "white")
        box(axes, x, 0.75, (0.77, 0.36), token if counts else "−100", GREEN if counts else PALE)
    for middle, text in (2, "the user's turn"), (5.5, "header"), (8, "reply"), (10, "padding"):
        label(axes, 1.3 + 0.81 * middle, 1.6, text, GREY)
    label(axes, 5.35, 0.25, "Only the reply counts, with the end token that closes it.", GREY)


def draw_gains(axes: Axes) -> None:
    ratio = np.linspace(0.4, 1.6, 121)
    axes.axvspan(0.8, 1.2, color=PALE)
    for advantage, colour in (1, "#2e8b57"), (-1, "#c8553d"):
        gain = np.minimum(advantage * ratio, advantage * ratio.clip(0.8, 1.2))
        axes.plot(ratio, advantage * ratio, ":", color=colour, linewidth=1)
        axes.plot(ratio, gain, color=colour, linewidth=2)
        name = f"advantage {advantage:+}".replace("-", "−")
        axes.text(1, 0.5 * advantage, name, ha="center", va="center", color=colour)
    axes.set(xlabel="ratio of new to old probability", ylabel="gain")
    axes.set(xticks=[0.4, 0.8, 1, 1.2, 1.6], yticks=[-1, 0, 1])
    axes.set_title("Where the gain is flat, there is no gradient.", fontsize=10, color=GREY)
    axes.spines[["top", "right"]].set_visible(False)


def draw() -> Figure:
    figure = Figure(figsize=(10, 6))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 10), ylim=(0, 6))
    axes.axis("off")
    draw_lora(axes)
    draw_labels(axes)
    draw_gains(figure.add_axes((0.6, 0.46, 0.37, 0.46)))
    return figure


if __name__ == "__main__":
    draw().savefig(TARGET, dpi=100)
