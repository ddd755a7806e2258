"""Draws the handout's picture."""

from pathlib import Path

from matplotlib.figure import Figure

TARGET = Path(__file__).parents[2] / "assignments" / "08_music" / "picture.png"
GREY = "#5b6676"
COLOURS = {"on": "#dbe7fa", "off": "#fde7cf", "shift": "#eceef1", "bin": "#dcf1dc", "end": "white"}
NOTES = [(60, 0, 50, 80), (64, 25, 50, 83), (67, 50, 170, 40)]
EVENTS = {
    0: {"bin:20": 376, "on:60": 60},
    12: {"shift:25": 280},
    25: {"on:64": 64},
    38: {"shift:25": 280},
    50: {"off:60": 188, "off:64": 192, "bin:10": 366, "on:67": 67},
    100: {"shift:100": 355},
    160: {"shift:20": 275},
    172: {"off:67": 195, "end": 388},
}


def draw() -> Figure:
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    roll, line = figure.subplots(2, 1, sharex=True, height_ratios=(5, 4))
    for pitch, start, end, velocity in NOTES:
        roll.barh(pitch, end - start, 1.3, start, color="#3b6fb6", alpha=velocity / 100)
        label, colour = f"velocity {velocity}", "white" if velocity > 60 else "black"
        roll.text((start + end) / 2, pitch, label, ha="center", va="center", color=colour)
    roll.set(xlim=(-10, 182), ylim=(58.5, 68.5), yticks=[60, 64, 67], ylabel="pitch")
    roll.set(xticks=[0, 25, 50, 150, 170], xlabel="time, in ticks of 10 ms")
    roll.tick_params(labelbottom=True)
    roll.grid(axis="x", linestyle=":")
    roll.set_axisbelow(True)
    roll.spines[["top", "right"]].set_visible(False)

    line.set(ylim=(3.6, -0.6))
    line.axis("off")
    for tick, events in EVENTS.items():
        for row, (word, event) in enumerate(events.items()):
            style = {"boxstyle": "round", "fc": COLOURS[word.partition(":")[0]], "ec": GREY}
            line.text(tick, row, f"{word}\n{event}", ha="center", va="center", size=8.5, bbox=style)
    caption = "The events and their ids: read each column downwards, from left to right."
    line.text(118, 2.6, caption, ha="center", va="center", color=GREY)
    return figure


if __name__ == "__main__":
    draw().savefig(TARGET, dpi=100)
