"""Draws the handout's picture."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

TARGET = Path(__file__).parents[2] / "assignments" / "10_llama" / "picture.png"
BLUE, ORANGE, GREEN, PINK, GREY = "#c9dcf8", "#fbdcb8", "#c9e8c9", "#f3cfe0", "#5b6676"
PAIRS = [BLUE, ORANGE, GREEN, PINK]
STREAM, BRANCH, LEFT, SIDE = 0.6, 2.3, 5.3, 0.54


def label(axes: Axes, x: float, y: float, text: str, colour: str = "black") -> None:
    axes.text(x, y, text, ha="center", va="center", fontsize=10, color=colour)


def title(axes: Axes, x: float, y: float, text: str) -> None:
    axes.text(x, y, text, va="center", fontsize=11, weight="bold")


def box(axes: Axes, x: float, y: float, text: str, colour: str, shape: str = "round") -> None:
    style = {"boxstyle": f"{shape},pad=0.3", "facecolor": colour, "edgecolor": GREY}
    axes.text(x, y, text, ha="center", va="center", fontsize=10, bbox=style)


def arrow(axes: Axes, *points: tuple[float, float], style: str = "->") -> None:
    axes.plot(*zip(*points[:-1], strict=True), color=GREY, linewidth=1)
    line = {"arrowstyle": style, "color": GREY, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", points[-1], points[-2], arrowprops=line)


def draw_block(axes: Axes) -> None:
    title(axes, 0.3, 6.05, "One block")
    label(axes, STREAM, 0.2, "x")
    arrow(axes, (STREAM, 0.35), (STREAM, 5.75))
    arrow(axes, (STREAM, 0.6), (BRANCH, 0.6), (BRANCH, 3.0), (STREAM + 0.14, 3.0))
    for y, name, colour in [
        (0.9, "RMS norm", ORANGE),
        (1.34, "queries, keys, values", BLUE),
        (1.78, "turn queries and keys", BLUE),
        (2.22, "attend in groups", BLUE),
        (2.66, "out", BLUE),
    ]:
        box(axes, BRANCH, y, name, colour)
    arrow(axes, (3.0, 2.22), (3.65, 2.22), style="<->")
    box(axes, 3.95, 2.22, "cache", GREEN)
    arrow(axes, (STREAM, 3.35), (BRANCH, 3.35), (BRANCH, 3.95), style="-")
    for x, name in (BRANCH - 0.7, "gate, SiLU"), (BRANCH + 0.7, "up"):
        end = BRANCH + (x - BRANCH) * 0.2
        arrow(axes, (BRANCH, 3.95), (x, 3.95), (x, 4.65), (end, 4.65))
        box(axes, x, 4.25, name, BLUE)
    arrow(axes, (BRANCH, 4.65), (BRANCH, 5.45), (STREAM + 0.14, 5.45))
    box(axes, BRANCH, 3.65, "RMS norm", ORANGE)
    box(axes, BRANCH, 4.65, "×", "white", "circle")
    box(axes, BRANCH, 5.1, "down", BLUE)
    for y in 3.0, 5.45:
        box(axes, STREAM, y, "+", "white", "circle")


def draw_layouts(axes: Axes) -> None:
    title(axes, LEFT, 6.05, "Features of one colour turn together")
    for y, name, pairs in [
        (4.65, "half-split: this assignment", [0, 1, 2, 3, 0, 1, 2, 3]),
        (3.3, "interleaved", [0, 0, 1, 1, 2, 2, 3, 3]),
    ]:
        label(axes, LEFT + 4 * SIDE, y - 0.2, name, GREY)
        for feature, pair in enumerate(pairs):
            x = LEFT + feature * SIDE
            axes.add_patch(Rectangle((x, y), SIDE, SIDE, facecolor=PAIRS[pair], edgecolor=GREY))
            label(axes, x + SIDE / 2, y + 0.36, str(feature))
            axes.text(x + SIDE / 2, y + 0.09, f"pair {pair}", ha="center", fontsize=8)
            if (partner := pairs.index(pair)) != feature:
                one, other = ((LEFT + (n + 0.5) * SIDE, y + SIDE) for n in (partner, feature))
                arc = {"arrowstyle": "-", "color": GREY, "connectionstyle": "arc3,rad=0.45"}
                axes.annotate("", one, other, arrowprops=arc)


def draw_groups(axes: Axes) -> None:
    title(axes, LEFT, 2.45, "Neighbouring query heads share")
    for group, colour in enumerate([BLUE, GREEN]):
        middle = LEFT + 1.05 + 2.2 * group
        for member in range(3):
            x = middle + 0.7 * (member - 1)
            arrow(axes, (x, 1.7), (middle + 0.2 * (member - 1), 1.0))
            box(axes, x, 1.85, f"Q {3 * group + member}", colour)
        box(axes, middle, 0.82, f"K {group}, V {group}", colour)
    label(axes, LEFT + 2.15, 0.35, "Only these two heads are cached.", GREY)


def draw() -> Figure:
    figure = Figure(figsize=(10, 6.3))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 10), ylim=(0, 6.3))
    axes.axis("off")
    draw_block(axes)
    draw_layouts(axes)
    draw_groups(axes)
    return figure


if __name__ == "__main__":
    draw().savefig(TARGET, dpi=100)
