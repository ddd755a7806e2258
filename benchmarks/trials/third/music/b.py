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
        remaining -= step
    return shifts


def to_tick(seconds):
    return round(seconds * TICKS_PER_SECOND)


def encode_notes(notes: list[Note]) -> list[int]:
    presses = {}
    releases = {}
    for note in notes:
        start_tick = to_tick(note.start)
        end_tick = to_tick(note.end)
        if start_tick == end_tick:
            continue
        presses.setdefault(start_tick, []).append(note)
        releases.setdefault(end_tick, []).append(note.pitch)
    encoded = []
    previous_tick = 0
    previous_bin = -1
    for tick in sorted(set(presses) | set(releases)):
        encoded.extend(time_shifts(ticks=tick - previous_tick))
        previous_tick = tick
        for released_pitch in sorted(releases.get(tick, [])):
            encoded.append(NOTE_OFF + released_pitch)
        for pressed in sorted(presses.get(tick, []), key=lambda item: item.pitch):
            velocity_bin = pressed.velocity // BIN_WIDTH
            if velocity_bin != previous_bin:
                encoded.append(VELOCITY + velocity_bin)
                previous_bin = velocity_bin
            encoded.append(NOTE_ON + pressed.pitch)
    encoded.append(END)
    return encoded


def finish_note(heard, sounding, pitch, clock):
    if pitch not in sounding:
        return
    onset, loudness = sounding.pop(pitch)
    if onset == clock:
        return
    start_seconds = onset / TICKS_PER_SECOND
    end_seconds = clock / TICKS_PER_SECOND
    heard.append(Note(pitch=pitch, start=start_seconds, end=end_seconds, velocity=loudness))


def decode_events(events: list[int]) -> list[Note]:
    heard = []
    sounding = {}
    clock = 0
    current_velocity = DEFAULT_VELOCITY
    index = 0
    while index < len(events) and events[index] != END:
        event = events[index]
        if NOTE_ON <= event < NOTE_OFF:
            finish_note(heard, sounding, pitch=event - NOTE_ON, clock=clock)
            sounding[event - NOTE_ON] = (clock, current_velocity)
        elif NOTE_OFF <= event < TIME_SHIFT:
            finish_note(heard, sounding, pitch=event - NOTE_OFF, clock=clock)
        elif TIME_SHIFT <= event < VELOCITY:
            clock += event - TIME_SHIFT + 1
        elif VELOCITY <= event < END:
            current_velocity = BIN_WIDTH * (event - VELOCITY) + BIN_WIDTH // 2
        index += 1
    for held_pitch in list(sounding):
        finish_note(heard, sounding, pitch=held_pitch, clock=clock)
    return sorted(heard, key=lambda note: (note.start, note.pitch))


def transpose_events(events: list[int], semitones: int) -> list[int]:
    transposed = []
    for event in events:
        if event >= TIME_SHIFT:
            transposed.append(event)
            continue
        offset = NOTE_ON if event < NOTE_OFF else NOTE_OFF
        new_pitch = event - offset + semitones
        if new_pitch >= 0 and new_pitch < PITCHES:
            transposed.append(offset + new_pitch)
    return transposed


def stretch_notes(notes: list[Note], factor: float) -> list[Note]:
    stretched = []
    for note in notes:
        new_start = note.start * factor
        new_duration = (note.end - note.start) * factor
        stretched.append(note._replace(start=new_start, end=new_start + new_duration))
    return stretched


def padded_slice(events, first, length):
    piece = events[first : first + length]
    return piece + [PAD] * (length - len(piece))


def training_windows(
    events: list[int], length: int, stride: int
) -> tuple[Int[Tensor, "windows length"], Int[Tensor, "windows length"]]:
    if len(events) < 2:
        empty = torch.zeros(size=(0, length), dtype=torch.long)
        return empty, empty.clone()
    input_rows = []
    target_rows = []
    window_start = 0
    while window_start + 1 < len(events):
        input_rows.append(padded_slice(events, first=window_start, length=length))
        target_rows.append(padded_slice(events, first=window_start + 1, length=length))
        window_start += stride
    return torch.tensor(input_rows, dtype=torch.long), torch.tensor(target_rows, dtype=torch.long)


def allowed_events(events: list[int]) -> Bool[Tensor, "vocab"]:
    allowed = [False] * VOCAB_SIZE
    if END in events:
        allowed[PAD] = True
        return torch.tensor(allowed, dtype=torch.bool)
    held = set()
    releasable = set()
    latest_velocity = None
    for event in events:
        if event < NOTE_OFF:
            held.add(event - NOTE_ON)
        elif event < TIME_SHIFT:
            held.discard(event - NOTE_OFF)
            releasable.discard(event - NOTE_OFF)
        elif event < VELOCITY:
            releasable = held.copy()
        else:
            latest_velocity = event
    for pitch in range(PITCHES):
        allowed[NOTE_ON + pitch] = latest_velocity is not None and pitch not in held
    if len(events) > 0 and events[-1] == latest_velocity:
        return torch.tensor(allowed, dtype=torch.bool)
    for pitch in releasable:
        allowed[NOTE_OFF + pitch] = True
    for candidate in range(TIME_SHIFT, END):
        allowed[candidate] = candidate != latest_velocity
    allowed[END] = len(held) == 0
    return torch.tensor(allowed, dtype=torch.bool)
