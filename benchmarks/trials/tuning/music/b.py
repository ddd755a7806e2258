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
    shifts = []
    while ticks > 0:
        step = min(ticks, MAX_SHIFT)
        shifts.append(TIME_SHIFT + step - 1)
        ticks -= step
    return shifts


def to_tick(seconds):
    return round(seconds * TICKS_PER_SECOND)


def encode_notes(notes):
    ons = {}
    offs = {}
    for note in notes:
        start_tick = to_tick(note.start)
        end_tick = to_tick(note.end)
        if start_tick == end_tick:
            continue
        ons.setdefault(start_tick, []).append((note.pitch, note.velocity))
        offs.setdefault(end_tick, []).append(note.pitch)
    result = []
    previous_tick = 0
    current_bin = -1
    for tick in sorted(set(ons) | set(offs)):
        result.extend(time_shifts(tick - previous_tick))
        previous_tick = tick
        for pitch in sorted(offs.get(tick, [])):
            result.append(NOTE_OFF + pitch)
        for pitch, velocity in sorted(ons.get(tick, [])):
            new_bin = velocity // BIN_WIDTH
            if new_bin != current_bin:
                result.append(VELOCITY + new_bin)
                current_bin = new_bin
            result.append(NOTE_ON + pitch)
    result.append(END)
    return result


def classify(event):
    if event < NOTE_OFF:
        return "on", event - NOTE_ON
    if event < TIME_SHIFT:
        return "off", event - NOTE_OFF
    if event < VELOCITY:
        return "shift", event - TIME_SHIFT + 1
    if event < END:
        return "velocity", event - VELOCITY
    if event == END:
        return "end", 0
    return "pad", 0


def release(active, pitch, now, notes):
    if pitch not in active:
        return
    began, strength = active.pop(pitch)
    if now > began:
        notes.append(Note(pitch, began / TICKS_PER_SECOND, now / TICKS_PER_SECOND, strength))


def decode_events(events):
    notes = []
    active = {}
    now = 0
    loudness = DEFAULT_VELOCITY
    for event in events:
        kind, value = classify(event)
        if kind == "end":
            break
        elif kind == "on":
            release(active, value, now, notes)
            active[value] = (now, loudness)
        elif kind == "off":
            release(active, value, now, notes)
        elif kind == "shift":
            now += value
        elif kind == "velocity":
            loudness = BIN_WIDTH * value + 2
    for pitch in list(active):
        release(active, pitch, now, notes)
    notes.sort(key=lambda note: (note.start, note.pitch))
    return notes


def transpose_events(events, semitones):
    moved = []
    for event in events:
        if NOTE_ON <= event < NOTE_OFF:
            base = NOTE_ON
        elif NOTE_OFF <= event < TIME_SHIFT:
            base = NOTE_OFF
        else:
            moved.append(event)
            continue
        new_pitch = event - base + semitones
        if 0 <= new_pitch <= 127:
            moved.append(base + new_pitch)
    return moved


def stretch_notes(notes, factor):
    stretched = []
    for note in notes:
        new_start = note.start * factor
        new_end = note.end * factor
        stretched.append(Note(note.pitch, new_start, new_end, note.velocity))
    return stretched


def padded(row, length):
    return row + [PAD] * (length - len(row))


def training_windows(events, length, stride):
    input_rows = []
    target_rows = []
    offset = 0
    while offset + 1 < len(events):
        input_rows.append(padded(events[offset : offset + length], length))
        target_rows.append(padded(events[offset + 1 : offset + length + 1], length))
        offset += stride
    inputs = torch.tensor(input_rows, dtype=torch.long).reshape(-1, length)
    targets = torch.tensor(target_rows, dtype=torch.long).reshape(-1, length)
    return inputs, targets


def allowed_events(events):
    mask = torch.zeros(VOCAB_SIZE, dtype=torch.bool)
    sounding = set()
    fresh = set()
    last_velocity = None
    for event in events:
        kind, value = classify(event)
        if kind == "end":
            mask[PAD] = True
            return mask
        elif kind == "on":
            sounding.add(value)
            fresh.add(value)
        elif kind == "off":
            sounding.discard(value)
        elif kind == "shift":
            fresh.clear()
        elif kind == "velocity":
            last_velocity = event
    for pitch in range(PITCHES):
        if pitch not in sounding and last_velocity is not None:
            mask[NOTE_ON + pitch] = True
    if len(events) > 0 and events[-1] == last_velocity:
        return mask
    for pitch in sounding - fresh:
        mask[NOTE_OFF + pitch] = True
    mask[TIME_SHIFT : TIME_SHIFT + MAX_SHIFT] = True
    for candidate in range(VELOCITY, END):
        mask[candidate] = candidate != last_velocity
    mask[END] = len(sounding) == 0
    return mask
