# Generated from the handout.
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
    n, r = divmod(ticks, MAX_SHIFT)
    out = [TIME_SHIFT + MAX_SHIFT - 1] * n
    if r > 0:
        out.append(TIME_SHIFT + r - 1)
    return out


def encode_notes(notes: list[Note]) -> list[int]:
    evs = []
    for p, s, e, v in notes:
        s = round(s * TICKS_PER_SECOND)
        e = round(e * TICKS_PER_SECOND)
        if e > s:
            evs.append((s, 1, p, v // BIN_WIDTH))
            evs.append((e, 0, p, 0))
    evs.sort()
    out, now, cur = [], 0, None
    for t, on, p, b in evs:
        out += time_shifts(t - now)
        now = t
        if on:
            if b != cur:
                out.append(VELOCITY + b)
                cur = b
            out.append(NOTE_ON + p)
        else:
            out.append(NOTE_OFF + p)
    return out + [END]


def decode_events(events: list[int]) -> list[Note]:
    t, vel = 0, DEFAULT_VELOCITY
    active, done = {}, []
    for e in events:
        if e == END:
            break
        if e < TIME_SHIFT:
            p = e % PITCHES
            if p in active:
                s, v = active.pop(p)
                done.append((s, p, t, v))
            if e < NOTE_OFF:
                active[p] = (t, vel)
        elif e < VELOCITY:
            t += e - TIME_SHIFT + 1
        elif e < END:
            vel = (e - VELOCITY) * BIN_WIDTH + 2
    done += [(s, p, t, v) for p, (s, v) in active.items()]
    done.sort()
    tps = TICKS_PER_SECOND
    return [Note(p, s / tps, e / tps, v) for s, p, e, v in done if e > s]


def transpose_events(events: list[int], semitones: int) -> list[int]:
    out = []
    for e in events:
        if e >= TIME_SHIFT:
            out.append(e)
        elif 0 <= e % PITCHES + semitones < PITCHES:
            out.append(e + semitones)
    return out


def stretch_notes(notes: list[Note], factor: float) -> list[Note]:
    return [Note(p, s * factor, e * factor, v) for p, s, e, v in notes]


def training_windows(
    events: list[int], length: int, stride: int
) -> tuple[Int[Tensor, "windows length"], Int[Tensor, "windows length"]]:
    T = length
    data = events + [PAD] * T
    ix = range(0, len(events) - 1, stride)
    x = torch.tensor([data[i : i + T] for i in ix], dtype=torch.long)
    y = torch.tensor([data[i + 1 : i + T + 1] for i in ix], dtype=torch.long)
    return x.view(len(ix), T), y.view(len(ix), T)


def allowed_events(events: list[int]) -> Bool[Tensor, "vocab"]:
    mask = torch.zeros(VOCAB_SIZE, dtype=torch.bool)
    if END in events:
        mask[PAD] = True
        return mask
    on = torch.zeros(PITCHES, dtype=torch.bool)
    fresh = torch.zeros(PITCHES, dtype=torch.bool)
    vel = None
    for e in events:
        if e < NOTE_OFF:
            on[e] = fresh[e] = True
        elif e < TIME_SHIFT:
            on[e - NOTE_OFF] = False
        elif e < VELOCITY:
            fresh[:] = False
        else:
            vel = e
    if vel is not None:
        mask[:NOTE_OFF] = ~on
    if events and events[-1] >= VELOCITY:
        return mask
    mask[NOTE_OFF:TIME_SHIFT] = on & ~fresh
    mask[TIME_SHIFT:END] = True
    if vel is not None:
        mask[vel] = False
    mask[END] = not on.any()
    return mask
