"""Correct, with tensors wherever they will go. Halves round down, and notes hold float32 times."""

from typing import NamedTuple

import torch
from torch import Tensor


class Note(NamedTuple):
    pitch: int
    start: float
    end: float
    velocity: int


def time_shifts(ticks: int) -> list[int]:
    left = ticks - 100 * torch.arange((ticks + 99) // 100)
    return (left.clamp(max=100) + 255).tolist()


def encode_notes(notes: list[Note]) -> list[int]:
    table = torch.tensor(notes, dtype=torch.float64).reshape(-1, 4)
    ticks = (table[:, 1:3] * 100 - 0.5).ceil().long()
    heard = ticks[:, 0] != ticks[:, 1]
    ticks, pitches, bins = ticks[heard], table[heard, 0].long(), table[heard, 3].long() // 4
    keys, order = torch.cat([ticks[:, 1] * 256 + pitches, ticks[:, 0] * 256 + 128 + pitches]).sort()
    gaps = (keys // 256).diff(prepend=torch.zeros(1, dtype=torch.long))
    rows = torch.stack([gaps, keys % 256 ^ 128, bins.repeat(2)[order] + 356], dim=1)
    events, sent = [], None
    for gap, event, velocity in rows.tolist():
        if gap:
            events.extend(time_shifts(gap))
        if event < 128 and velocity != sent:
            events.append(sent := velocity)
        events.append(event)
    return [*events, 388]


def decode_events(events: list[int]) -> list[Note]:
    ids = torch.tensor([*events, 388][: [*events, 388].index(388) + 1])
    clock = ((ids - 255) * ((ids >= 256) & (ids < 356))).cumsum(0) / 100
    sets = (ids >= 356) & (ids < 388)
    velocity = torch.cat([torch.tensor([64]), ids[sets] * 4 - 1422])[sets.cumsum(0)]
    found = []
    for pitch in ids[ids < 128].unique().tolist():
        marks = ((ids == pitch) | (ids == pitch + 128) | (ids == 388)).nonzero()[:, 0]
        first, last = marks[:-1], marks[1:]
        real = (ids[first] == pitch) & (clock[first] < clock[last])
        columns = clock[first[real]], clock[last[real]], velocity[first[real]]
        found += [Note(pitch, *row) for row in zip(*(c.tolist() for c in columns), strict=True)]
    return sorted(found, key=lambda note: note.start)


def transpose_events(events: list[int], semitones: int) -> list[int]:
    ids = torch.tensor(events, dtype=torch.long)
    moved = torch.where(ids < 256, ids + semitones, ids)
    return moved[moved // 128 == ids // 128].tolist()


def stretch_notes(notes: list[Note], factor: float) -> list[Note]:
    return [
        Note(note.pitch, *(torch.tensor(note[1:3]) * factor).tolist(), note.velocity)
        for note in notes
    ]


def training_windows(events: list[int], length: int, stride: int) -> tuple[Tensor, Tensor]:
    ids = torch.tensor([*events, 389])
    index = torch.arange(0, max(len(events) - 1, 0), stride)[:, None] + torch.arange(length)
    return ids[index.clamp(max=len(events))], ids[(index + 1).clamp(max=len(events))]


def allowed_events(events: list[int]) -> Tensor:
    ids, vocabulary = torch.tensor(events, dtype=torch.long), torch.arange(390)
    counts = ids.bincount(minlength=390)
    if counts[388]:
        return vocabulary == 389
    down = counts[:128] > counts[128:256]
    velocities = ids[ids >= 356]
    mask = vocabulary < 388
    mask[:128] = ~down & (len(velocities) > 0)
    if events and events[-1] >= 356:
        return mask & (vocabulary < 128)
    shifts = ((ids >= 256) & (ids < 356)).cumsum(0)
    now = ids[shifts == shifts[-1:]]
    mask[128:256] = down & (now.bincount(minlength=390)[:128] == 0)
    mask[velocities[-1:]] = False
    mask[388] = ~down.any()
    return mask
