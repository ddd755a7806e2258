"""A small decoder learns from your events, and composes under your mask."""

import random
from statistics import fmean
from typing import Any, NamedTuple

import torch
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator
from torch import Tensor, nn

from headwork.errors import UserError
from headwork.labs import Lab
from library.midi import Piece, generated_pieces, midi_bytes, read_pieces
from library.training import fit, loss_figure, unigram_loss

NOTE_OFF, END, PAD, VOCAB_SIZE = 128, 388, 389, 390
MIN_NOTES = 20
VARIATIONS = 3  # of each piece, beside the piece itself
TEMPERATURE = 0.8
SECONDS_SHOWN = 24


class Size(NamedTuple):
    layers: int
    width: int
    context: int
    batch: int
    rate: float
    minutes: float
    sample: int  # events


TINY = Size(1, 32, 32, 8, 1e-2, 0.1, 60)
SMALL = Size(3, 64, 64, 16, 6e-3, 1.5, 600)
FULL = Size(6, 256, 512, 32, 1e-3, 20, 2000)


class Composer(nn.Module):
    """Torch's encoder layers under a causal mask: a decoder without cross-attention."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.events = nn.Embedding(VOCAB_SIZE, size.width)
        self.places = nn.Parameter(torch.randn(size.context, size.width) * 0.1)
        nn.init.normal_(self.events.weight, std=0.1)
        options: dict[str, Any] = {"dropout": 0.0, "batch_first": True, "norm_first": True}
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(size.width, 4, 4 * size.width, **options)
            for _ in range(size.layers)
        )
        self.head = nn.Sequential(nn.LayerNorm(size.width), nn.Linear(size.width, VOCAB_SIZE))

    def forward(self, ids: Tensor) -> Tensor:
        future = nn.Transformer.generate_square_subsequent_mask(ids.shape[1], ids.device)
        states = self.events(ids) + self.places[: ids.shape[1]]
        for layer in self.layers:
            states = layer(states, future, is_causal=True)
        return self.head(states)


def run(lab: Lab) -> None:
    size = lab.sized(tiny=TINY, small=SMALL, full=FULL)
    training, held_out = ([own_notes(lab, piece) for piece in part] for part in load(lab))
    show_the_events(lab, held_out[0])
    seen = cut(lab, augmented(lab, training), size.context, size.context * 3 // 4)
    unseen = cut(lab, list(map(lab.impl.encode_notes, held_out)), size.context, size.context)
    model = train(lab, size, seen, unseen)
    notes = compose(lab, model, size)
    lab.save("sample.mid", midi_bytes(notes))
    rolls = {"A held-out piece": held_out[0], "The model's own piece": notes}
    lab.save_figure("piano-roll.png", piano_rolls(rolls))


def load(lab: Lab) -> tuple[list[Piece], list[Piece]]:
    """The pieces to train on, and the tenth that is held out."""
    lab.heading("The music")
    if lab.data is None:
        pieces = generated_pieces(lab.sized(tiny=10, small=300, full=2000), lab.seed)
    else:
        lab.say(f"Reading {lab.data}")
        pieces = read_pieces(lab.data, lab.say)
    count = sum(map(len, pieces))
    if count < MIN_NOTES:
        raise UserError(f"{lab.data} has too few notes ({count}); pass at least {MIN_NOTES}.")
    lab.record(pieces=len(pieces), notes=count)
    if len(pieces) == 1:
        lab.say(
            f"One piece of {count:,} notes. Its last tenth is held out, and may repeat the rest."
        )
        return [pieces[0][: -(count // 10)]], [pieces[0][-(count // 10) :]]
    random.shuffle(pieces)
    aside = max(1, len(pieces) // 10)
    kind = "pieces" if lab.data else "generated pieces"
    lab.say(f"{len(pieces):,} {kind} with {count:,} notes; {aside} held out.")
    lab.record(held_out_pieces=aside)
    return pieces[aside:], pieces[:aside]


def own_notes(lab: Lab, piece: Piece) -> list[Any]:
    """As the student's Note, and without the silence before the first."""
    lead = piece[0].start
    return [lab.impl.Note(key, a - lead, b - lead, force) for key, a, b, force in piece]


def show_the_events(lab: Lab, notes: list[Any]) -> None:
    events = lab.impl.encode_notes(notes)
    lab.say(f"A held-out piece has {len(notes):,} notes, and takes {len(events):,} events:")
    lab.say(f"  {lab.impl.spell(events[:12])} …")
    lab.say(f"Decoding them gives back {len(lab.impl.decode_events(events)):,} notes.")


def augmented(lab: Lab, pieces: list[list[Any]]) -> list[list[int]]:
    versions = []
    for notes in pieces:
        versions.append(lab.impl.encode_notes(notes))
        for semitones in random.sample((-2, -1, 1, 2), VARIATIONS):
            stretched = lab.impl.stretch_notes(notes, random.choice((0.8, 1.0, 1.2)))
            versions.append(lab.impl.transpose_events(lab.impl.encode_notes(stretched), semitones))
    return versions


def cut(lab: Lab, pieces: list[list[int]], length: int, stride: int) -> Tensor:
    """``[2, windows, length]``: inputs and targets. A leading END teaches how pieces begin."""
    parts = [lab.impl.training_windows([END, *events], length, stride) for events in pieces]
    return torch.cat([torch.stack(tuple(part)) for part in parts], dim=1)


def losses(lab: Lab, model: Composer, windows: Tensor) -> Tensor:
    """One for each target that is not padding."""
    inputs, targets = windows.to(lab.device)
    real = targets != PAD
    return nn.functional.cross_entropy(model(inputs)[real], targets[real], reduction="none")


def train(lab: Lab, size: Size, seen: Tensor, unseen: Tensor) -> Composer:
    lab.heading("Training")
    model = Composer(size).to(lab.device)
    parameters, windows = sum(each.numel() for each in model.parameters()), seen.shape[1]
    lab.say(f"{parameters:,} parameters; {windows:,} windows of {size.context} events.")

    def batch_losses() -> dict[str, Tensor]:
        batch = seen[:, torch.randint(windows, (size.batch,))]
        return {"next event": losses(lab, model, batch).mean()}

    history = fit(lab, model, batch_losses, peak_rate=size.rate, minutes=size.minutes)
    with torch.no_grad():
        each = [losses(lab, model, batch) for batch in unseen.split(size.batch, dim=1)]
    loss = torch.cat(each).mean().item()
    baseline = unigram_loss(seen[1][seen[1] != PAD], unseen[1][unseen[1] != PAD], VOCAB_SIZE)
    levels = {"unigram, held out": baseline, "your model, held out": loss}
    lab.table(["", "nats an event"], [(name, f"{level:.3f}") for name, level in levels.items()])
    if loss >= baseline:
        lab.say("That is no better than counting events: try more music, or more --minutes.")
    lab.record(parameters=parameters, windows=windows, held_out_loss=loss, unigram_loss=baseline)
    lab.save_figure("loss.png", loss_figure(history, {"next event": levels}))
    return model


@torch.no_grad()
def compose(lab: Lab, model: Composer, size: Size) -> list[Any]:
    lab.heading("Composing under your mask")
    events: list[int] = []
    forbidden = []
    while len(events) < size.sample and END not in events[-1:]:
        window = [END, *events][-size.context :]
        logits = model(torch.tensor([window], device=lab.device))[0, -1].cpu()
        allowed = lab.impl.allowed_events(events).clone()
        forbidden.append(logits.softmax(0)[~allowed].sum().item())
        allowed[END] &= len(events) > size.sample // 2  # a sample should be worth playing
        choices = allowed.nonzero().flatten().tolist()
        # The model cannot see a key that went down before its window, and would hold it for ever.
        stuck = [
            each for each in choices if each // NOTE_OFF == 1 and each - NOTE_OFF not in window
        ]
        choices = stuck or choices
        if not choices:
            last = lab.impl.spell(events[-6:])
            raise UserError(
                f"Your allowed_events leaves nothing after [{last}]; run headwork check."
            )
        pick = torch.distributions.Categorical(logits=logits[choices] / TEMPERATURE).sample()
        events.append(choices[int(pick)])
    notes = lab.impl.decode_events(events)
    seconds, share = max((note.end for note in notes), default=0.0), fmean(forbidden)
    lab.say(f"{len(events)} events make {len(notes)} notes, and last {seconds:.1f} seconds.")
    lab.say(f"On average the model gave {share:.1%} of its probability to forbidden events.")
    lab.record(sample_notes=len(notes), sample_seconds=seconds, forbidden_probability=share)
    return notes


def piano_rolls(pieces: dict[str, list[Any]]) -> Figure:
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    panels = figure.subplots(len(pieces), 1, sharex=True, sharey=True)
    shades = ScalarMappable(Normalize(0, 127), "viridis_r")
    for axes, (title, notes) in zip(panels, pieces.items(), strict=True):
        shown = torch.tensor([note for note in notes if note.start < SECONDS_SHOWN])
        pitch, start, end, velocity = shown.reshape(-1, 4).T.numpy()
        colours = shades.to_rgba(velocity)
        axes.barh(pitch, end - start, 1, start, color=colours, edgecolor="white", linewidth=0.5)
        axes.set(title=title, ylabel="pitch (60 is middle C)", xlim=(0, SECONDS_SHOWN))
        axes.yaxis.set_major_locator(MultipleLocator(12))
        axes.grid(axis="y", alpha=0.4)
        axes.set_axisbelow(True)
    panels[-1].set_xlabel("seconds")
    figure.colorbar(shades, ax=panels, label="velocity", aspect=40)
    return figure
