"""Draws the handout's picture."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

TARGET = Path(__file__).parents[2] / "assignments" / "09_bpe" / "picture.png"
BLUE, ORANGE, GREY = "#dbe7fa", "#fde7cf", "#5b6676"
BYTE, HEIGHT, TOP, STEP = 0.42, 0.42, 1.05, 0.85
# The words before each round and after the last. A star marks a token that was just made.
ROWS = [
    ("h u g", "u g h", "a h", "a h u g"),
    ("h ug*", "ug* h", "a h", "a h ug*"),
    ("hug*", "ug h", "a h", "a hug*"),
    ("hug", "ug h", "ah*", "a hug"),
]
COLUMNS = {0.3: "3 times", 1.9: "2 times", 3.5: "2 times", 7.9: "a new word"}
MERGES = [("u + g", 5), ("h + ug", 3), ("a + h", 2)]


def draw() -> Figure:
    figure = Figure(figsize=(10, 4.3))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 10), ylim=(4.3, 0))
    axes.axis("off")

    def word(x: float, y: float, tokens: str) -> None:
        for token in tokens.split():
            text, colour = token.rstrip("*"), ORANGE if "*" in token else BLUE
            width = BYTE * len(text) - 0.05
            axes.add_patch(Rectangle((x, y), width, HEIGHT, facecolor=colour, edgecolor=GREY))
            axes.text(x + width / 2, y + HEIGHT / 2, text, ha="center", va="center", size=13)
            x += BYTE * len(text)

    for x, title in (0.3, "Training"), (5.35, "The merges"), (7.9, "Encoding"):
        axes.text(x, 0.4, title, size=13, weight="bold")
    for x, note in COLUMNS.items():
        axes.text(x, TOP - 0.17, note, size=11, color=GREY)
    for number, row in enumerate(ROWS):
        for x, tokens in zip(COLUMNS, row, strict=True):
            word(x, TOP + number * STEP, tokens)
    for rank, (merge, count) in enumerate(MERGES):
        y = TOP + (rank + 0.5) * STEP + HEIGHT / 2
        axes.text(5.35, y - 0.11, f"rank {rank}:  {merge}", va="center", size=12)
        axes.text(5.35, y + 0.16, f"counted {count} times", va="center", size=10, color=GREY)
        for x, bend in (4.45, -0.6), (7.75, 0.6):
            arrow = {"arrowstyle": "->", "color": GREY, "connectionstyle": f"arc3,rad={bend}"}
            axes.annotate("", (x, y + 0.38), (x, y - 0.38), arrowprops=arrow)
    axes.text(7.9, 4.22, "too late: the h is taken", size=10, color=GREY)
    return figure


if __name__ == "__main__":
    draw().savefig(TARGET, dpi=100)
