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
    shifts = []
    remaining = ticks
    while remaining > 0:
        step = min(remaining, MAX_SHIFT)
        shifts.append(TIME_SHIFT + step - 1)
        remaining = remaining - step
    return shifts


def to_tick(seconds):
    return round(seconds * TICKS_PER_SECOND)


def make_timeline(notes):
    timeline = []
    for note in notes:
        start_tick = to_tick(note.start)
        end_tick = to_tick(note.end)
        if start_tick == end_tick:
            continue
        timeline.append((start_tick, "on", note.pitch, note.velocity))
        timeline.append((end_tick, "off", note.pitch, 0))
    timeline.sort()
    return timeline


def encode_notes(notes: list[Note]) -> list[int]:
    events = []
    previous_tick = 0
    previous_bin = None
    for tick, kind, pitch, velocity in make_timeline(notes):
        gap = tick - previous_tick
        events.extend(time_shifts(gap))
        previous_tick = tick
        if kind == "off":
            events.append(NOTE_OFF + pitch)
        else:
            this_bin = velocity // BIN_WIDTH
            if this_bin != previous_bin:
                events.append(VELOCITY + this_bin)
                previous_bin = this_bin
            events.append(NOTE_ON + pitch)
    events.append(END)
    return events


def finish_note(notes, sounding, pitch, clock):
    began, loudness = sounding.pop(pitch)
    if clock > began:
        start = began / TICKS_PER_SECOND
        end = clock / TICKS_PER_SECOND
        notes.append(Note(pitch, start, end, loudness))


def start_then_pitch(note):
    return (note.start, note.pitch)


def decode_events(events: list[int]) -> list[Note]:
    notes = []
    sounding = {}
    clock = 0
    velocity = DEFAULT_VELOCITY
    for event in events:
        if event == END:
            break
        if event < NOTE_OFF:
            pitch = event - NOTE_ON
            if pitch in sounding:
                finish_note(notes, sounding, pitch, clock)
            sounding[pitch] = (clock, velocity)
        elif event < TIME_SHIFT:
            pitch = event - NOTE_OFF
            if pitch in sounding:
                finish_note(notes, sounding, pitch, clock)
        elif event < VELOCITY:
            clock += event - TIME_SHIFT + 1
        elif event < END:
            bin_number = event - VELOCITY
            velocity = BIN_WIDTH * bin_number + 2
    for pitch in list(sounding):
        finish_note(notes, sounding, pitch, clock)
    notes.sort(key=start_then_pitch)
    return notes


def on_keyboard(pitch):
    return pitch >= 0 and pitch < PITCHES


def transpose_events(events: list[int], semitones: int) -> list[int]:
    result = []
    for event in events:
        if event >= TIME_SHIFT:
            result.append(event)
            continue
        base = NOTE_ON
        if event >= NOTE_OFF:
            base = NOTE_OFF
        new_pitch = event - base + semitones
        if on_keyboard(new_pitch):
            result.append(base + new_pitch)
    return result


def stretch_notes(notes: list[Note], factor: float) -> list[Note]:
    stretched = []
    for note in notes:
        new_start = note.start * factor
        new_end = note.end * factor
        new_note = Note(note.pitch, new_start, new_end, note.velocity)
        stretched.append(new_note)
    return stretched


def padded_slice(events, first, length):
    piece = events[first : first + length]
    missing = length - len(piece)
    return piece + [PAD] * missing


def training_windows(
    events: list[int], length: int, stride: int
) -> tuple[Int[Tensor, "windows length"], Int[Tensor, "windows length"]]:
    input_rows = []
    target_rows = []
    start = 0
    while start + 1 < len(events):
        input_rows.append(padded_slice(events, start, length))
        target_rows.append(padded_slice(events, start + 1, length))
        start += stride
    count = len(input_rows)
    inputs = torch.tensor(input_rows, dtype=torch.long).reshape(count, length)
    targets = torch.tensor(target_rows, dtype=torch.long).reshape(count, length)
    return inputs, targets


def is_velocity(event):
    return VELOCITY <= event < END


def allowed_events(events: list[int]) -> Bool[Tensor, "vocab"]:
    allowed = torch.zeros(VOCAB_SIZE, dtype=torch.bool)
    if END in events:
        allowed[PAD] = True
        return allowed
    down = set()
    just_pressed = set()
    latest_velocity = None
    for event in events:
        if event < NOTE_OFF:
            down.add(event)
            just_pressed.add(event)
        elif event < TIME_SHIFT:
            down.discard(event - NOTE_OFF)
        elif event < VELOCITY:
            just_pressed.clear()
        elif is_velocity(event):
            latest_velocity = event
    if latest_velocity is not None:
        for pitch in range(PITCHES):
            if pitch not in down:
                allowed[NOTE_ON + pitch] = True
    if len(events) > 0 and is_velocity(events[-1]):
        return allowed
    for pitch in down:
        if pitch not in just_pressed:
            allowed[NOTE_OFF + pitch] = True
    allowed[TIME_SHIFT:VELOCITY] = True
    for event in range(VELOCITY, END):
        if event != latest_velocity:
            allowed[event] = True
    if len(down) == 0:
        allowed[END] = True
    return allowed
