"""Draws the handout's picture."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

TARGET = Path(__file__).parents[2] / "assignments" / "06_bert" / "picture.png"
BLUE, ORANGE, GREEN, GREY = "#dbe7fa", "#fde7cf", "#dff0dc", "#5b6676"
TOKENS = ["[CLS]", "he", "[MASK]", "out", "[SEP]", "it", "rained", "[SEP]"]


def box(
    axes: Axes, x: float, y: float, width: float, text: str, colour: str, tall: float = 0.34
) -> None:
    corner = (x - width / 2, y - tall / 2)
    style = "round,pad=0,rounding_size=0.06"
    axes.add_patch(FancyBboxPatch(corner, width, tall, style, facecolor=colour, edgecolor=GREY))
    axes.text(x, y, text, ha="center", va="center", fontsize=9.5)


def arrow(axes: Axes, x0: float, y0: float, x1: float, y1: float) -> None:
    style = {"arrowstyle": "->", "color": GREY, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", (x1, y1), (x0, y0), arrowprops=style)


def draw_model(axes: Axes) -> None:
    for y, name in (1.15, "token"), (0.75, "segment"), (0.35, "position"):
        axes.text(0.85, y, name, ha="right", va="center", fontsize=9.5, color=GREY)
    for position, token in enumerate(TOKENS):
        x, segment = 1.35 + 0.75 * position, int(position > TOKENS.index("[SEP]"))
        box(axes, x, 1.15, 0.68, token, "white")
        box(axes, x, 0.75, 0.68, str(segment), GREEN if segment else "white")
        box(axes, x, 0.35, 0.68, str(position), "white")
        arrow(axes, x, 1.32, x, 1.63)
        arrow(axes, x, 1.97, x, 2.3)
    box(axes, 3.975, 1.8, 5.93, "Embeddings: add the three, norm, dropout", BLUE)
    box(
        axes,
        3.975,
        2.75,
        5.93,
        "BertLayer × 12\nevery token attends to every real token",
        BLUE,
        0.9,
    )
    for x, y in (1.35, 3.63), (2.85, 3.63), (5.1, 3.63), (5.85, 3.63):
        arrow(axes, x, 3.2, x, y)
    box(axes, 1.35, 3.8, 0.9, "Pooler", ORANGE)
    box(axes, 2.85, 3.8, 1.5, "MaskedWordHead", ORANGE)
    box(axes, 5.475, 3.8, 1.8, "start and end logits", "white")
    for x0, x1 in (1.2, 0.9), (1.5, 2.2), (5.475, 5.475):
        arrow(axes, x0, 3.97, x1, 4.43)
    box(axes, 0.9, 4.6, 1.55, "NextSentenceHead", ORANGE)
    box(axes, 2.3, 4.6, 1.0, "Classifier", ORANGE)
    box(axes, 5.475, 4.6, 1.1, "best_span", ORANGE)


def draw_layer(axes: Axes, x: float) -> None:
    axes.text(x, 4.8, "Inside a BertLayer", ha="center", va="center", fontsize=11)
    for bottom, name in (0.2, "self-attention"), (2.2, "feed-forward"):
        arrow(axes, x, bottom, x, bottom + 0.38)
        box(axes, x, bottom + 0.55, 1.4, name, BLUE)
        arrow(axes, x, bottom + 0.72, x, bottom + 1.03)
        box(axes, x, bottom + 1.2, 1.4, "dropout", "white")
        arrow(axes, x, bottom + 1.37, x, bottom + 1.66)
        box(axes, x, bottom + 1.83, 1.4, "add, then norm", BLUE)
        fork, join = bottom + 0.16, bottom + 1.83
        axes.plot([x, x + 1.1, x + 1.1], [fork, fork, join], color=GREY, linewidth=1)
        arrow(axes, x + 1.1, join, x + 0.7, join)
        axes.text(x + 1.17, bottom + 1, "residual", rotation=90, va="center", color=GREY)
    arrow(axes, x, 4.2, x, 4.55)


def draw() -> Figure:
    figure = Figure(figsize=(10, 5.1))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 10), ylim=(0, 5.1))
    axes.axis("off")
    draw_model(axes)
    draw_layer(axes, 8.4)
    return figure


if __name__ == "__main__":
    draw().savefig(TARGET, dpi=100)
