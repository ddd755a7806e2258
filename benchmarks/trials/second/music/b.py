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
    q, r = divmod(ticks, MAX_SHIFT)
    return [TIME_SHIFT + MAX_SHIFT - 1] * q + ([TIME_SHIFT + r - 1] if r else [])


def encode_notes(notes: list[Note]) -> list[int]:
    ns = [(p, round(s * 100), round(e * 100), v // BIN_WIDTH) for p, s, e, v in notes]
    marks = sorted(m for p, s, e, b in ns if s < e for m in [(s, 1, p, b), (e, 0, p, b)])
    out, now, last = [], 0, -1
    for t, on, p, b in marks:
        out += time_shifts(t - now) + [VELOCITY + b] * (on and b != last)
        out += [p + (NOTE_ON if on else NOTE_OFF)]
        now, last = t, b if on else last
    return out + [END]


def decode_events(events: list[int]) -> list[Note]:
    t, vel, held, done = 0, DEFAULT_VELOCITY, {}, []
    for e in events[: (events + [END]).index(END)]:
        if e < TIME_SHIFT and (p := e % PITCHES) in held:
            done.append((p, *held.pop(p), t))
        if e < NOTE_OFF:
            held[e] = t, vel
        elif TIME_SHIFT <= e < VELOCITY:
            t += e - TIME_SHIFT + 1
        elif VELOCITY <= e < END:
            vel = (e - VELOCITY) * BIN_WIDTH + 2
    done += [(p, s, v, t) for p, (s, v) in held.items()]
    heard = [Note(p, s / 100, f / 100, v) for p, s, v, f in done if f > s]
    return sorted(heard, key=lambda n: (n.start, n.pitch))


def transpose_events(events: list[int], semitones: int) -> list[int]:
    return [
        e + semitones if e < TIME_SHIFT else e
        for e in events
        if e >= TIME_SHIFT or 0 <= e % PITCHES + semitones < PITCHES
    ]


def stretch_notes(notes: list[Note], factor: float) -> list[Note]:
    return [n._replace(start=n.start * factor, end=n.end * factor) for n in notes]


def training_windows(
    events: list[int], length: int, stride: int
) -> tuple[Int[Tensor, "windows length"], Int[Tensor, "windows length"]]:
    x = torch.tensor(events + [PAD] * length, dtype=torch.long)
    idx = torch.arange(0, max(len(events) - 1, 0), stride)[:, None] + torch.arange(length)
    return x[idx], x[idx + 1]


def allowed_events(events: list[int]) -> Bool[Tensor, "vocab"]:
    seen = {e: i for i, e in enumerate(events)}
    held = {p for p in range(PITCHES) if seen.get(p, -1) > seen.get(NOTE_OFF + p, -1)}
    shift = max((i for e, i in seen.items() if TIME_SHIFT <= e < VELOCITY), default=-1)
    vels = [e for e in events if VELOCITY <= e < END]
    ok = {p for p in range(PITCHES) if vels and p not in held}
    if END in seen:
        ok = {PAD}
    elif not (vels and events[-1] == vels[-1]):
        ok |= {NOTE_OFF + p for p in held if seen[p] < shift}
        ok |= set(range(TIME_SHIFT, END)) - set(vels[-1:])
        ok |= set() if held else {END}
    return torch.tensor([e in ok for e in range(VOCAB_SIZE)])
