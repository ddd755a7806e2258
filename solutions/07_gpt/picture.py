"""Draws the handout's picture."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

TARGET = Path(__file__).parents[2] / "assignments" / "07_gpt" / "picture.png"
BLUE, ORANGE, GREEN, GREY = "#dbe7fa", "#fde7cf", "#d9efd9", "#5b6676"
STREAM, BRANCH = 1.9, 3.3


def label(axes: Axes, x: float, y: float, text: str, colour: str = "black") -> None:
    axes.text(x, y, text, ha="center", va="center", fontsize=10, color=colour)


def box(axes: Axes, x: float, y: float, text: str, colour: str, shape: str = "round") -> None:
    style = {"boxstyle": f"{shape},pad=0.3", "facecolor": colour, "edgecolor": GREY}
    axes.text(x, y, text, ha="center", va="center", fontsize=10, bbox=style)


def arrow(axes: Axes, *points: tuple[float, float], style: str = "->") -> None:
    axes.plot(*zip(*points[:-1], strict=True), color=GREY, linewidth=1)
    line = {"arrowstyle": style, "color": GREY, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", points[-1], points[-2], arrowprops=line)


def draw_model(axes: Axes) -> None:
    axes.add_patch(Rectangle((1.35, 1.1), 3.95, 3.6, fill=False, edgecolor=GREY, linestyle=":"))
    label(axes, 4.65, 4.5, "each block", GREY)
    label(axes, STREAM, 0.15, "new token ids")
    arrow(axes, (STREAM, 0.28), (STREAM, 5.95))
    label(axes, STREAM, 6.08, "logits")
    for y, name in (0.7, "tokens + positions"), (5.0, "final_norm"), (5.5, "tied head"):
        box(axes, STREAM, y, name, ORANGE)
    arrow(axes, (1.15, 0.7), (0.6, 0.7), (0.6, 5.5), (1.45, 5.5))
    axes.text(0.42, 3.1, "the same table of tokens", rotation=90, va="center", color=GREY)
    for y, name in (1.3, "attention"), (3.05, "mlp"):
        arrow(axes, (STREAM, y), (BRANCH, y), (BRANCH, y + 1.45), (STREAM + 0.14, y + 1.45))
        box(axes, BRANCH, y + 0.3, f"{name}_norm", ORANGE)
        box(axes, BRANCH, y + 0.72, name, BLUE)
        box(axes, BRANCH, y + 1.14, "dropout", "white")
        box(axes, STREAM, y + 1.45, "+", "white", "circle")
    arrow(axes, (3.72, 2.02), (4.42, 2.02), style="<->")
    box(axes, 4.75, 2.02, "keys,\nvalues", GREEN)


def draw_mask(axes: Axes) -> None:
    words, left, top, side = ["the", "cat", "sat", "down", "here"], 6.8, 4.6, 0.58
    rows = ["■□□□□", "■■□□□", "■■■□□", "■■■■□", "■■■■■"]
    for row, (word, cells) in enumerate(zip(words, rows, strict=True)):
        y, new = top - (row + 1) * side, row >= 3
        label(axes, left + (row + 0.5) * side, top + 0.18, word)
        label(axes, left - 0.3, y + side / 2, word, "black" if new else "#b4bac3")
        for column, cell in enumerate(cells):
            colour = "white" if cell == "□" else "#6f9be0" if new else "#eceef1"
            corner = left + column * side, y
            axes.add_patch(Rectangle(corner, side, side, facecolor=colour, edgecolor="#c9ced6"))
    axes.add_patch(Rectangle((left, top - 5 * side), 5 * side, 2 * side, fill=False, linewidth=2))
    box(axes, left + 1.5 * side, top + 0.6, "    3 cached keys    ", GREEN)
    box(axes, left + 4 * side, top + 0.6, "2 new keys", BLUE)
    label(axes, left - 0.95, top - 1.5 * side, "done\nearlier", GREY)
    label(axes, left - 0.95, top - 4 * side, "2 new\nqueries")
    caption = "Only the framed rows are computed.\nBlue means “may attend”."
    label(axes, left + 2.5 * side, top - 5 * side - 0.4, caption, GREY)


def draw() -> Figure:
    figure = Figure(figsize=(10, 6.3))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 10), ylim=(0, 6.3))
    axes.axis("off")
    draw_model(axes)
    draw_mask(axes)
    return figure


if __name__ == "__main__":
    draw().savefig(TARGET, dpi=100)
