"""Correct, with plain loops and bare numbers. Halves round up, and decoding adds up seconds."""

from typing import NamedTuple

import torch
from torch import Tensor


class Note(NamedTuple):
    pitch: int
    start: float
    end: float
    velocity: int


def time_shifts(ticks: int) -> list[int]:
    events = []
    while ticks > 0:
        events.append(255 + min(ticks, 100))
        ticks -= 100
    return events


def encode_notes(notes: list[Note]) -> list[int]:
    heard = []
    for note in sorted(notes):
        first, last = int(note.start / 0.01 + 0.5), int(note.end / 0.01 + 0.5)
        if first != last:
            heard.append((first, last, note))
    events, sent, waited = [], -1, 0
    for tick in range(max((last for _, last, _ in heard), default=-1) + 1):
        ons = [note for first, _, note in heard if first == tick]
        offs = [note for _, last, note in heard if last == tick]
        if waited == 100 or (waited and (ons or offs)):
            events.append(255 + waited)
            waited = 0
        for note in offs:
            events.append(128 + note.pitch)
        for note in ons:
            if note.velocity >> 2 != sent:
                sent = note.velocity >> 2
                events.append(356 + sent)
            events.append(note.pitch)
        waited += 1
    events.append(388)
    return events


def decode_events(events: list[int]) -> list[Note]:
    notes, now, velocity = [], 0, 64
    for index, event in enumerate(events):
        if event == 388:
            break
        if 256 <= event <= 355:
            now += (event - 255) * 0.01
        elif 356 <= event <= 387:
            velocity = 4 * (event - 356) + 2
        elif event <= 127:
            end = now
            for later in events[index + 1 :]:
                if later in (event, event + 128, 388):
                    break
                if 256 <= later <= 355:
                    end += (later - 255) * 0.01
            if end > now:
                notes.append(Note(event, now, end, velocity))
    notes.sort(key=lambda note: note.pitch)
    notes.sort(key=lambda note: note.start)
    return notes


def transpose_events(events: list[int], semitones: int) -> list[int]:
    if semitones == 0:
        return events
    result = []
    for event in events:
        if event >= 256:
            result.append(event)
        for kind in (range(128), range(128, 256)):
            if event in kind and event + semitones in kind:
                result.append(event + semitones)
    return result


def stretch_notes(notes: list[Note], factor: float) -> list[Note]:
    result = []
    for pitch, start, end, velocity in notes:
        result.append(
            Note(pitch, start * factor, start * factor + (end - start) * factor, velocity)
        )
    return result


def training_windows(events: list[int], length: int, stride: int) -> tuple[Tensor, Tensor]:
    count = 0
    while count * stride + 1 < len(events):
        count += 1
    inputs, targets = torch.full((count, length), 389), torch.full((count, length), 389)
    for row in range(count):
        for column in range(length):
            index = row * stride + column
            if index < len(events):
                inputs[row, column] = events[index]
            if index + 1 < len(events):
                targets[row, column] = events[index + 1]
    return inputs, targets


def allowed_events(events: list[int]) -> Tensor:
    latest = {event: index for index, event in enumerate(events)}
    moved = max(latest.get(event, -1) for event in range(256, 356))
    velocities = [event for event in events if 356 <= event < 388]
    down = [latest.get(pitch, -1) > latest.get(pitch + 128, -1) for pitch in range(128)]

    def may_come(event: int) -> bool:
        if 388 in latest:
            return event == 389
        if event < 128:
            return bool(velocities) and not down[event]
        if events and 356 <= events[-1] < 388:
            return False
        if event < 256:
            return down[event - 128] and latest[event - 128] < moved
        if event < 388:
            return [event] != velocities[-1:]
        return event == 388 and not any(down)

    return torch.tensor([may_come(event) for event in range(390)])
