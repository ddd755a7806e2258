from typing import NamedTuple

import torch


NOTE_ON, NOTE_OFF, TIME_SHIFT, VELOCITY, END, PAD = (0, 128, 256, 356, 388, 389)
VOCAB_SIZE = 390
PITCHES = 128
TICKS_PER_SECOND = 100
MAX_SHIFT = 100
BIN_WIDTH = 4
DEFAULT_VELOCITY = 64


class Note(NamedTuple):
    pitch: int
    start: float
    end: float
    velocity: int


def spell(events):
    words = [f"{kind}:{pitch}" for kind in ("on", "off") for pitch in range(PITCHES)]
    words += [f"shift:{ticks}" for ticks in range(1, MAX_SHIFT + 1)]
    words += [f"bin:{number}" for number in range(END - VELOCITY)] + ["end", "pad"]
    return " ".join((words[event] if 0 <= event < VOCAB_SIZE else f"?{event}" for event in events))


def time_shifts(ticks):
    full, rest = divmod(ticks, MAX_SHIFT)
    return [TIME_SHIFT + MAX_SHIFT - 1] * full + ([TIME_SHIFT + rest - 1] if rest else [])


def encode_notes(notes):
    marks = []
    for n in notes:
        s = round(n.start * TICKS_PER_SECOND)
        e = round(n.end * TICKS_PER_SECOND)
        if e > s:
            marks.append((s, 1, n.pitch, n.velocity // BIN_WIDTH))
            marks.append((e, 0, n.pitch, 0))
    out, now, last_bin = [], 0, None
    for t, is_on, p, b in sorted(marks):
        out += time_shifts(t - now)
        now = t
        if is_on and b != last_bin:
            out.append(VELOCITY + b)
            last_bin = b
        out.append((NOTE_ON if is_on else NOTE_OFF) + p)
    return out + [END]


def decode_events(events):
    clock, vel, held, spans = 0, DEFAULT_VELOCITY, {}, []
    for ev in events:
        if ev == END:
            break
        if ev < TIME_SHIFT:
            p = ev % PITCHES
            if p in held:
                spans.append((p, *held.pop(p), clock))
            if ev < NOTE_OFF:
                held[p] = (clock, vel)
        elif ev < VELOCITY:
            clock += ev - TIME_SHIFT + 1
        elif ev < END:
            vel = (ev - VELOCITY) * BIN_WIDTH + 2
    spans += [(p, s, v, clock) for p, (s, v) in held.items()]
    heard = [Note(p, s / TICKS_PER_SECOND, e / TICKS_PER_SECOND, v) for p, s, v, e in spans if e > s]
    return sorted(heard, key=lambda n: (n.start, n.pitch))


def transpose_events(events, semitones):
    return [
        ev + semitones if ev < TIME_SHIFT else ev
        for ev in events
        if ev >= TIME_SHIFT or 0 <= ev % PITCHES + semitones < PITCHES
    ]


def stretch_notes(notes, factor):
    return [n._replace(start=n.start * factor, end=n.end * factor) for n in notes]


def training_windows(events, length, stride):
    seq = torch.tensor(events + [PAD] * length, dtype=torch.long)
    starts = torch.tensor(list(range(0, len(events) - 1, stride)), dtype=torch.long)
    idx = starts[:, None] + torch.arange(length)
    return seq[idx], seq[idx + 1]


def allowed_events(events):
    ok = torch.zeros(VOCAB_SIZE, dtype=torch.bool)
    if END in events:
        ok[PAD] = True
        return ok
    down = torch.zeros(PITCHES, dtype=torch.bool)
    aged = torch.zeros(PITCHES, dtype=torch.bool)
    latest = None
    for ev in events:
        if ev < NOTE_OFF:
            down[ev] = True
            aged[ev] = False
        elif ev < TIME_SHIFT:
            down[ev - NOTE_OFF] = False
        elif ev < VELOCITY:
            aged[:] = True
        else:
            latest = ev
    if latest is not None:
        ok[:NOTE_OFF] = ~down
    if events and events[-1] >= VELOCITY:
        return ok
    ok[NOTE_OFF:TIME_SHIFT] = down & aged
    ok[TIME_SHIFT:END] = True
    if latest is not None:
        ok[latest] = False
    ok[END] = not down.any()
    return ok
