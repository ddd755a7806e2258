"""Draws the handout's picture."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

TARGET = Path(__file__).parents[2] / "assignments" / "02_tokens" / "picture.png"
BLUE, ORANGE, PALE, GREY = "#dbe7fa", "#fde7cf", "#eceef1", "#5b6676"
COLOURS = {"t": BLUE, "s": ORANGE, "p": PALE}  # text, special and padding
LEFT, WIDTH, HEIGHT = 2.3, 1.08, 0.38


def draw() -> Figure:
    figure = Figure(figsize=(10, 5.3))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 10), ylim=(5.3, 0))
    axes.axis("off")

    def cell(column: int, y: float, text: str, kind: str, span: int = 1) -> None:
        x, width = LEFT + column * WIDTH, span * WIDTH - 0.06
        axes.add_patch(Rectangle((x, y), width, HEIGHT, facecolor=COLOURS[kind], edgecolor=GREY))
        axes.text(x + width / 2, y + HEIGHT / 2, text, ha="center", va="center", fontsize=11)

    def row(y: float, texts: str, kinds: str, first: int = 0) -> None:
        for column, (text, kind) in enumerate(zip(texts.split(), kinds, strict=True), first):
            cell(column, y, text, kind)

    def label(y: float, text: str, colour: str = "black") -> None:
        axes.text(LEFT - 0.2, y + HEIGHT / 2, text, ha="right", va="center", size=11, color=colour)

    label(0.15, "words")
    for column, word, span in (1, "the", 1), (2, "studious", 2), (4, "student", 1), (5, ".", 1):
        cell(column, 0.15, word, "t", span)
    label(0.75, "wordpiece")
    row(0.75, "the studio ##us student .", "ttttt", first=1)
    label(1.35, "add_special_tokens")
    row(1.35, "[CLS] the studio ##us student . [SEP]", "sttttts")

    axes.text(LEFT, 2.13, "pad_batch, together with the shorter text “yes.”", size=11, color=GREY)
    for y, name, upper, lower, kinds in (
        (
            2.3,
            "token_ids",
            "101 1996 2996 2271 3076 1012 102",
            "101 2748 1012 102 0 0 0",
            "sttttts sttsppp",
        ),
        (3.3, "attention_mask", "True " * 7, "True " * 4 + "False " * 3, "ttttttt ttttppp"),
        (
            4.3,
            "special_mask",
            "True " + "False " * 5 + "True",
            "True False False" + " True" * 4,
            "sppppps sppssss",
        ),
    ):
        label(y + 0.22, name)
        row(y, upper, kinds.split()[0])
        row(y + 0.44, lower, kinds.split()[1])
    return figure


if __name__ == "__main__":
    draw().savefig(TARGET, dpi=100)
