"""Draws the handout's picture."""

from pathlib import Path

from matplotlib.figure import Figure

TARGET = Path(__file__).parents[2] / "assignments" / "01_attention" / "picture.png"
BLUE, ORANGE, GREY = "#dbe7fa", "#fde7cf", "#5b6676"


def draw() -> Figure:
    figure = Figure(figsize=(10, 3.3))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 10), ylim=(0, 3.3))
    axes.axis("off")

    def box(x: float, y: float, text: str, colour: str) -> None:
        style = {"boxstyle": "round,pad=0.45", "facecolor": colour, "edgecolor": GREY}
        axes.text(x, y, text, ha="center", va="center", fontsize=10, bbox=style)

    def arrow(x0: float, y0: float, x1: float, y1: float) -> None:
        axes.annotate("", (x1, y1), (x0, y0), arrowprops={"arrowstyle": "->", "color": GREY})

    for y, name in ((2.6, "query"), (1.9, "key"), (1.2, "value")):
        axes.text(0.4, y, name, ha="center", va="center", fontsize=11)
        arrow(0.72, y, 1.15, y)
        box(1.5, y, f"{name[0]}_proj", ORANGE)
        arrow(1.85, y, 2.4, y)
        box(2.95, y, "split_heads", BLUE)
        arrow(3.47, y, 4.2, 1.9 + (y - 1.9) * 0.45)
    box(5, 1.9, "scaled\ndot-product\nattention,\n  in every head  ", BLUE)
    axes.text(5, 3.05, "mask", ha="center", va="center", fontsize=11)
    arrow(5, 2.9, 5, 2.35)
    arrow(5.7, 1.9, 6.2, 1.9)
    box(6.85, 1.9, "merge_heads", BLUE)
    arrow(7.45, 1.9, 7.85, 1.9)
    box(8.3, 1.9, "out_proj", ORANGE)
    arrow(8.72, 1.9, 9.15, 1.9)
    axes.text(9.5, 1.9, "output", ha="center", va="center", fontsize=11)
    arrow(5, 1.45, 5, 1.05)
    axes.text(5, 0.9, "weights", ha="center", va="center", fontsize=11)
    for x, shape in (
        (1.0, "[1, 6, 256]\nbatch, length, d_model"),
        (2.95, "[1, 8, 6, 32]\n8 heads of 32"),
        (5, "[1, 8, 6, 6]\nbatch, heads, queries, keys"),
        (6.85, "[1, 6, 256]\nheads side by side"),
        (8.9, "[1, 6, 256]\nheads mixed"),
    ):
        axes.text(x, 0.4, shape, ha="center", va="center", fontsize=9, color=GREY)
    return figure


if __name__ == "__main__":
    draw().savefig(TARGET, dpi=100)
