"""Draws the handout's picture."""

from pathlib import Path

from matplotlib.figure import Figure

TARGET = Path(__file__).parents[2] / "assignments" / "05_pretraining" / "picture.png"
BLUE, ORANGE, GREEN, PALE, GREY = "#dbe7fa", "#fde7cf", "#dcf1dc", "#f4f5f7", "#5b6676"
LEFT, STEP = 1.6, 0.78


def draw() -> Figure:
    figure = Figure(figsize=(10, 4.9))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 10), ylim=(0, 4.9))
    axes.axis("off")

    def row(y: float, name: str, tokens: str, colours: dict[int, str]) -> None:
        axes.text(LEFT - 0.5, y, name, ha="right", va="center", color=GREY)
        for place, token in enumerate(tokens.split()):
            x, colour = LEFT + STEP * place, colours.get(place, PALE)
            axes.bar(x, 0.32, STEP - 0.06, y - 0.16, color=colour, edgecolor=GREY, linewidth=0.5)
            axes.text(x, y, token, ha="center", va="center", fontsize=9.5)

    selected = dict.fromkeys((2, 4, 7), ORANGE)
    axes.text(0.15, 4.6, "BERT: masked words, and does B follow A?", weight="bold", fontsize=11)
    row(4.25, "text", "[CLS] the fox saw grapes [SEP] they were too high [SEP]", selected)
    row(3.83, "segments", "0 " * 6 + "1 " * 5, dict.fromkeys(range(6, 11), BLUE))
    row(3.41, "inputs", "[CLS] the [MASK] saw drum [SEP] they were too high [SEP]", selected)
    row(2.99, "labels", "−100 −100 fox −100 grapes −100 −100 were −100 −100 −100", selected)
    for place, note in (2, "masked\n80%"), (4, "random\n10%"), (7, "kept\n10%"):
        axes.text(LEFT + STEP * place, 2.57, note, ha="center", va="center", fontsize=9, color=GREY)

    def two_spans(first: tuple[int, ...], second: tuple[int, ...]) -> dict[int, str]:
        return dict.fromkeys(first, ORANGE) | dict.fromkeys(second, GREEN)

    axes.text(0.15, 1.75, "T5: a sentinel for each missing span", weight="bold", fontsize=11)
    row(1.35, "text", "the hungry fox saw some fine ripe grapes", two_spans((1, 2), (4, 5, 6)))
    row(0.93, "inputs", "the <X> saw <Y> grapes </s>", two_spans((1,), (3,)))
    row(
        0.51,
        "targets",
        "<X> hungry fox <Y> some fine ripe <Z> </s>",
        two_spans((0, 1, 2), (3, 4, 5, 6)),
    )
    return figure


if __name__ == "__main__":
    draw().savefig(TARGET, dpi=100)
