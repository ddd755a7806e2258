"""Generated from the handout alone."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Int
from torch import Tensor

NOTE_ON, NOTE_OFF, TIME_SHIFT, VELOCITY, END, PAD = 0, 128, 256, 356, 388, 389
VOCAB_SIZE = 390
PITCHES = 128
TICKS_PER_SECOND = 100
MAX_SHIFT = 100  # ticks
BIN_WIDTH = 4
DEFAULT_VELOCITY = 64


class Note(NamedTuple):
    pitch: int  # 0 to 127, in semitones; 60 is middle C
    start: float  # in seconds, 0 or more
    end: float  # in seconds, not before the start
    velocity: int  # 1 to 127: how hard the key is struck


def spell(events: list[int]) -> str:
    words = [f"{kind}:{pitch}" for kind in ("on", "off") for pitch in range(PITCHES)]
    words += [f"shift:{ticks}" for ticks in range(1, MAX_SHIFT + 1)]
    words += [f"bin:{number}" for number in range(END - VELOCITY)] + ["end", "pad"]
    return " ".join(words[event] if 0 <= event < VOCAB_SIZE else f"?{event}" for event in events)


def time_shifts(ticks: int) -> list[int]:
    full, extra = divmod(ticks, MAX_SHIFT)
    shifts = [TIME_SHIFT + MAX_SHIFT - 1] * full
    if extra > 0:
        shifts.append(TIME_SHIFT + extra - 1)
    return shifts


def encode_notes(notes: list[Note]) -> list[int]:
    moments = []
    for note in notes:
        down = round(note.start * TICKS_PER_SECOND)
        up = round(note.end * TICKS_PER_SECOND)
        if down == up:
            continue
        moments.append((down, 1, note.pitch, note.velocity // BIN_WIDTH))
        moments.append((up, 0, note.pitch, 0))
    moments.sort()
    written, now, last_bin = [], 0, None
    for tick, is_on, pitch, loudness in moments:
        written.extend(time_shifts(tick - now))
        now = tick
        if is_on:
            if loudness != last_bin:
                written.append(VELOCITY + loudness)
                last_bin = loudness
            written.append(NOTE_ON + pitch)
        else:
            written.append(NOTE_OFF + pitch)
    return written + [END]


def decode_events(events: list[int]) -> list[Note]:
    heard, held = [], {}
    clock, force = 0, DEFAULT_VELOCITY

    def release(key):
        began, vel = held.pop(key)
        if clock > began:
            heard.append(Note(key, began / TICKS_PER_SECOND, clock / TICKS_PER_SECOND, vel))

    for ev in events:
        if ev == END:
            break
        if ev < NOTE_OFF:
            if ev in held:
                release(ev)
            held[ev] = (clock, force)
        elif ev < TIME_SHIFT:
            if ev - NOTE_OFF in held:
                release(ev - NOTE_OFF)
        elif ev < VELOCITY:
            clock += ev - TIME_SHIFT + 1
        elif ev < END:
            force = BIN_WIDTH * (ev - VELOCITY) + 2
    for key in list(held):
        release(key)
    return sorted(heard, key=lambda n: (n.start, n.pitch))


def transpose_events(events: list[int], semitones: int) -> list[int]:
    moved = []
    for e in events:
        if e >= TIME_SHIFT:
            moved.append(e)
            continue
        base = NOTE_ON if e < NOTE_OFF else NOTE_OFF
        new_pitch = e - base + semitones
        if 0 <= new_pitch < PITCHES:
            moved.append(base + new_pitch)
    return moved


def stretch_notes(notes: list[Note], factor: float) -> list[Note]:
    return [Note(n.pitch, n.start * factor, n.end * factor, n.velocity) for n in notes]


def training_windows(
    events: list[int], length: int, stride: int
) -> tuple[Int[Tensor, "windows length"], Int[Tensor, "windows length"]]:
    padded = events + [PAD] * length
    starts = range(0, len(events) - 1, stride)
    xs = [padded[s : s + length] for s in starts]
    ys = [padded[s + 1 : s + length + 1] for s in starts]
    inputs = torch.tensor(xs, dtype=torch.long).reshape(len(xs), length)
    targets = torch.tensor(ys, dtype=torch.long).reshape(len(ys), length)
    return inputs, targets


def allowed_events(events: list[int]) -> Bool[Tensor, "vocab"]:
    mask = torch.zeros(VOCAB_SIZE, dtype=torch.bool)
    if END in events:
        mask[PAD] = True
        return mask
    sounding, just_struck, latest = set(), set(), None
    for item in events:
        if item < NOTE_OFF:
            sounding.add(item)
            just_struck.add(item)
        elif item < TIME_SHIFT:
            sounding.discard(item - NOTE_OFF)
        elif item < VELOCITY:
            just_struck.clear()
        else:
            latest = item
    if latest is not None:
        for p in range(PITCHES):
            mask[NOTE_ON + p] = p not in sounding
    if events and VELOCITY <= events[-1] < END:
        return mask
    for p in sounding - just_struck:
        mask[NOTE_OFF + p] = True
    mask[TIME_SHIFT:VELOCITY] = True
    if len(sounding) < PITCHES:
        mask[VELOCITY:END] = True
        if latest is not None:
            mask[latest] = False
    mask[END] = not sounding
    return mask
