"""Draws the handout's picture."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

TARGET = Path(__file__).parents[2] / "assignments" / "03_translator" / "picture.png"
BLUE, ORANGE, PALE, GREY = "#dbe7fa", "#fde7cf", "#f4f6f9", "#5b6676"
ENCODER, DECODER = 2.5, 7.0  # where the two columns stand
FIRST, PITCH = 1.75, 1.7  # where the first sublayer begins, and the height of each


def draw() -> Figure:
    figure = Figure(figsize=(9.5, 9))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 9.5), ylim=(0, 9))
    axes.axis("off")

    def box(x: float, y: float, text: str, colour: str, shape: str = "round,pad=0.35") -> None:
        style = {"boxstyle": shape, "facecolor": colour, "edgecolor": GREY}
        axes.text(x, y, text, ha="center", va="center", fontsize=11, bbox=style)

    def arrow(*points: tuple[float, float]) -> None:
        axes.plot(*zip(*points[:-1], strict=True), color=GREY, linewidth=1)
        style = {"arrowstyle": "->", "color": GREY, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", points[-1], points[-2], arrowprops=style, zorder=2)

    def column(x: float, title: str, words: str, sublayers: list[str]) -> float:
        """Returns the height of its final norm."""
        top = FIRST + PITCH * len(sublayers)
        axes.add_patch(Rectangle((x - 1.6, FIRST - 0.25), 3.4, top - FIRST + 0.25, color=PALE))
        axes.text(x - 1.5, top - 0.1, title, va="top", color=GREY)
        axes.text(x, 0.25, words, ha="center", va="center", fontsize=12, style="italic")
        arrow((x, 0.45), (x, 0.82))
        box(x, 1.0, "tokens + positions", ORANGE)
        arrow((x, 1.0), (x, top + 0.27))
        for number, name in enumerate(sublayers):
            y = FIRST + PITCH * number
            box(x, y + 0.35, "norm", "white")
            box(x, y + 0.87, name, BLUE)
            box(x, y + 1.4, "+", "white", "circle,pad=0.15")
            arrow((x, y), (x + 1.45, y), (x + 1.45, y + 1.4), (x + 0.12, y + 1.4))
        box(x, top + 0.45, "final norm", "white")
        return top + 0.45

    encoding = ["self-attention", "feed-forward"]
    decoding = ["masked self-attention", "cross-attention", "feed-forward"]
    memory = column(ENCODER, "encoder layer,\nN times", "i speak french </s>", encoding)
    output = column(DECODER, "decoder layer,\nN times", "<s> je parle français", decoding)
    cross = FIRST + PITCH + 0.87
    bend = memory + 0.6
    arrow((ENCODER, memory), (ENCODER, bend), (4.7, bend), (4.7, cross), (6.37, cross))
    axes.text(3.6, bend + 0.1, "memory: the keys and values\nof every cross-attention", ha="center")
    arrow((DECODER, output), (DECODER, output + 0.47))
    box(DECODER, output + 0.65, "generator", ORANGE)
    arrow((DECODER, output + 0.65), (DECODER, output + 1.2))
    labels = "je parle français </s>"
    axes.text(DECODER, output + 1.4, labels, ha="center", va="center", fontsize=12, style="italic")
    return figure


if __name__ == "__main__":
    draw().savefig(TARGET, dpi=90)
