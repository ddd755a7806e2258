"""Draws the handout's picture."""

from pathlib import Path

from matplotlib.figure import Figure

TARGET = Path(__file__).parents[2] / "assignments" / "04_decoding" / "picture.png"
BLUE, ORANGE, GREY, PALE = "#dbe7fa", "#d9730d", "#5b6676", "#a9b1bd"

# Each candidate's step, height, probability, and whether a beam of width 2 keeps it.
TREE = {
    "go": (0, 3.0, 1, True),
    "go far": (1, 4.6, 0.5, True),
    "go home": (1, 1.7, 0.4, True),
    "go END": (1, 0.5, 0.1, False),
    "go far far": (2, 5.3, 0.2, True),
    "go far home": (2, 4.3, 0.175, False),
    "go far END": (2, 3.3, 0.125, False),
    "go home END": (2, 2.1, 0.36, True),
    "go home far": (2, 1.1, 0.04, False),
    "go far far far": (3, 5.8, 0.08, True),
    "go far far home": (3, 4.8, 0.07, False),
    "go far far END": (3, 3.8, 0.05, False),
    "go home END (unchanged)": (3, 2.1, 0.36, True),
}
GREEDY = "go far far far"


def draw() -> Figure:
    figure = Figure(figsize=(10, 4.4))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.25, 3.6), ylim=(-0.1, 7.1))
    axes.axis("off")
    for text, (step, y, chance, kept) in TREE.items():
        style = {
            "boxstyle": "round,pad=0.4",
            "facecolor": BLUE if kept else "white",
            "edgecolor": GREY if kept else PALE,
            "linestyle": "-" if kept else "--",
        }
        label = f"{text}   {chance:g}" if step else text
        colour = "black" if kept else GREY
        axes.text(step, y, label, ha="center", va="center", color=colour, bbox=style)
        if step:
            greedy = GREEDY.startswith(text)
            xs = step - 1, step - 0.62, step - 0.38, step
            before = TREE[text.rpartition(" ")[0]][1]
            line = ORANGE if greedy else GREY if kept else PALE
            axes.plot(
                xs, (before, before, y, y), color=line, lw=2.5 if greedy else 1, zorder=1 + greedy
            )
    for step in range(4):
        axes.text(step, 6.7, f"step {step}" if step else "prompt", ha="center", color=GREY)
    axes.plot([], [], color=ORANGE, lw=2.5, label="greedy's path")
    axes.plot([], [], "s", ms=11, mfc=BLUE, mec=GREY, label="kept by a beam of width 2")
    axes.plot([], [], "s", ms=11, mfc="white", mec=PALE, label="pruned")
    axes.legend(loc="lower right", frameon=False)
    return figure


if __name__ == "__main__":
    draw().savefig(TARGET, dpi=100)
