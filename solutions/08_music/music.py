"""Music as a language: notes to events and back, more data, training windows and a grammar.

An event is an ``int`` in a vocabulary of 390. Time is counted in ticks of 10 ms.

    0-127    NOTE_ON + pitch           a key goes down
    128-255  NOTE_OFF + pitch          a key comes up
    256-355  TIME_SHIFT + ticks - 1    the clock moves on by 1 to 100 ticks
    356-387  VELOCITY + bin            how hard the next keys are struck: bin = velocity // 4
    388      END                       the piece is over
    389      PAD                       filling

Throughout this file:

- Events come and go as lists of ``int``, and notes as lists of ``Note``. A list may be empty.
- A function never modifies its arguments, and remembers nothing from one call to the next: whatever
  the caller does to one result, later results are the same.
- In a mask, ``True`` means "may come next".
"""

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
    """One key, held for a while."""

    pitch: int  # 0 to 127, in semitones; 60 is middle C
    start: float  # in seconds, 0 or more
    end: float  # in seconds, not before the start
    velocity: int  # 1 to 127: how hard the key is struck


def spell(events: list[int]) -> str:
    """Events in words, for your own eyes.

    >>> spell([376, 60, 305, 188, 388, 389])
    'bin:20 on:60 shift:50 off:60 end pad'
    """
    words = [f"{kind}:{pitch}" for kind in ("on", "off") for pitch in range(PITCHES)]
    words += [f"shift:{ticks}" for ticks in range(1, MAX_SHIFT + 1)]
    words += [f"bin:{number}" for number in range(END - VELOCITY)] + ["end", "pad"]
    return " ".join(words[event] if 0 <= event < VOCAB_SIZE else f"?{event}" for event in events)


def time_shifts(ticks: int) -> list[int]:
    """The fewest time-shift events that add up to ``ticks``, the longest first.

    So all but the last are shifts of 100 ticks. ``ticks`` is 0 or more, and 0 takes no event.

    >>> time_shifts(230)
    [355, 355, 285]
    >>> spell(time_shifts(230))
    'shift:100 shift:100 shift:30'
    """
    # BEGIN SOLUTION
    full, rest = divmod(ticks, MAX_SHIFT)
    lengths = [MAX_SHIFT] * full
    if rest:
        lengths.append(rest)
    return [TIME_SHIFT + length - 1 for length in lengths]
    # END SOLUTION


def encode_notes(notes: list[Note]) -> list[int]:
    """Write a piece as events, in order of time, and close it with ``END``.

    The notes may come in any order. Two of the same pitch never overlap, though one may start
    just as the other ends.

    - Every start and end is first rounded to its nearest tick, counted from time 0. A time halfway
      between two ticks may go to either. All the rules below speak of these rounded times.
    - A note that starts and ends on the same tick is left out, as if it were not in the list.
    - The clock starts at 0. Each gap between ticks on which something happens is written as
      ``time_shifts`` writes it, and so is any silence before the first note.
    - Within one tick, the note-offs come first, from the lowest pitch up, and then the note-ons,
      from the lowest pitch up.
    - A velocity event stands directly before the first note-on, and directly before each note-on
      whose bin differs from that of the note-on before it. There are no others.
    - ``END`` follows the last note-off at once. With no notes, it is the only event.

    >>> spell(encode_notes([Note(60, 0.0, 0.5, 80), Note(64, 0.247, 0.5, 83)]))
    'bin:20 on:60 shift:25 on:64 shift:25 off:60 off:64 end'
    >>> spell(encode_notes([Note(60, 0.1, 0.5, 80), Note(60, 0.5, 1.7, 40)]))
    'shift:10 bin:20 on:60 shift:40 off:60 bin:10 on:60 shift:100 shift:20 off:60 end'
    """
    # BEGIN SOLUTION
    changes = []
    for note in notes:
        # Times are rounded, never the gaps between them, so that errors cannot add up.
        start = round(note.start * TICKS_PER_SECOND)
        end = round(note.end * TICKS_PER_SECOND)
        if start < end:
            changes.append((start, True, note.pitch, note.velocity))
            changes.append((end, False, note.pitch, note.velocity))
    changes.sort()  # by tick, then releases (False) before strikes (True), then by pitch

    events = []
    clock, current_bin = 0, None
    for tick, is_strike, pitch, velocity in changes:
        events += time_shifts(tick - clock)
        clock = tick
        if is_strike:
            velocity_bin = velocity // BIN_WIDTH
            if velocity_bin != current_bin:
                events.append(VELOCITY + velocity_bin)
                current_bin = velocity_bin
            events.append(NOTE_ON + pitch)
        else:
            events.append(NOTE_OFF + pitch)
    return [*events, END]
    # END SOLUTION


def decode_events(events: list[int]) -> list[Note]:
    """Play the events, and return the notes that were heard, sorted by start and then by pitch.

    A model may write any events of the vocabulary in any order, so nothing here is an error.

    - The clock starts at 0, and only time shifts move it. A note's times are in seconds.
    - A velocity event stands for the middle of its bin, ``4 * bin + 2``, and holds until the next
      one. Before the first, the velocity is 64. A note has the velocity that held at its note-on.
    - A note-on starts a note, and the next note-off of that pitch ends it.
    - A note-on for a pitch that is sounding ends that note, and starts a new one.
    - A note-off for a pitch that is not sounding is skipped, and so is ``PAD``.
    - The piece stops at the first ``END``, or else at the end of the list. Notes that are still
      sounding end at the time that the clock then shows.
    - A note that ends at the very time it starts is left out.

    >>> decode_events([VELOCITY + 20, NOTE_ON + 60, TIME_SHIFT + 49, NOTE_OFF + 60, END])
    [Note(pitch=60, start=0.0, end=0.5, velocity=82)]
    >>> decode_events([NOTE_ON + 60, TIME_SHIFT + 24, NOTE_ON + 60, TIME_SHIFT + 24])
    [Note(pitch=60, start=0.0, end=0.25, velocity=64),
     Note(pitch=60, start=0.25, end=0.5, velocity=64)]
    """
    # BEGIN SOLUTION
    notes: list[Note] = []
    sounding: dict[int, tuple[int, int]] = {}  # for each pitch, its start tick and its velocity
    clock, velocity = 0, DEFAULT_VELOCITY

    def release(pitch: int) -> None:
        if pitch in sounding:
            start, force = sounding.pop(pitch)
            if start < clock:
                notes.append(Note(pitch, start / TICKS_PER_SECOND, clock / TICKS_PER_SECOND, force))

    for event in events:
        if event < NOTE_OFF:
            pitch = event - NOTE_ON
            release(pitch)
            sounding[pitch] = (clock, velocity)
        elif event < TIME_SHIFT:
            release(event - NOTE_OFF)
        elif event < VELOCITY:
            clock += event - TIME_SHIFT + 1
        elif event < END:
            velocity = (event - VELOCITY) * BIN_WIDTH + BIN_WIDTH // 2
        elif event == END:
            break
    for pitch in list(sounding):
        release(pitch)
    return sorted(notes, key=lambda note: (note.start, note.pitch))
    # END SOLUTION


def transpose_events(events: list[int], semitones: int) -> list[int]:
    """The same piece in another key: add ``semitones`` to the pitch of each note-on and note-off.

    ``semitones`` is any integer. A note-on or note-off whose new pitch lies outside 0 to 127 is
    left out. Every other event stays as it is, wherever it stands, and the order is kept. The
    events need not be a whole piece: each is treated on its own.

    >>> events = [VELOCITY + 20, NOTE_ON + 60, NOTE_ON + 126, TIME_SHIFT + 49, NOTE_OFF + 60]
    >>> spell(transpose_events(events, 2))
    'bin:20 on:62 shift:50 off:62'
    """
    # BEGIN SOLUTION
    moved = []
    for event in events:
        if event < TIME_SHIFT:
            pitch = event % PITCHES  # of a note-on and a note-off alike
            if 0 <= pitch + semitones < PITCHES:
                moved.append(event + semitones)
        else:
            moved.append(event)
    return moved
    # END SOLUTION


def stretch_notes(notes: list[Note], factor: float) -> list[Note]:
    """The same piece at another tempo: every note and every silence lasts ``factor`` times as long.

    That includes any silence between time 0 and the first note. ``factor`` is above 0. Times are
    not rounded, no note is left out, and pitches, velocities and the order of the list are kept.

    >>> stretch_notes([Note(60, 1.0, 1.5, 80)], 1.5)
    [Note(pitch=60, start=1.5, end=2.25, velocity=80)]
    """
    # BEGIN SOLUTION
    return [note._replace(start=note.start * factor, end=note.end * factor) for note in notes]
    # END SOLUTION


def training_windows(
    events: list[int], length: int, stride: int
) -> tuple[Int[Tensor, "windows length"], Int[Tensor, "windows length"]]:
    """Cut one piece into examples for predicting the next event. Returns ``(inputs, targets)``.

    Think of the piece as followed by endless ``PAD``. A window's inputs are the ``length`` events
    from its start, and each target is the event that follows its input in the piece.

    - Windows start at index 0, ``stride``, ``2 * stride`` and so on, for as long as the window's
      first target is one of ``events``, and not padding. So no window starts on the last event, and
      fewer than two events give no windows: two tensors of the shape ``[0, length]``.
    - ``length`` and ``stride`` are 1 or more, and either may be the larger.
    - ``events`` holds no ``PAD``, and ``END`` is an event like any other, wherever it stands.
    - Both tensors have the dtype ``torch.long``.

    >>> inputs, targets = training_windows([10, 11, 12, 13], length=3, stride=2)
    >>> inputs.tolist(), targets.tolist()
    ([[10, 11, 12], [12, 13, 389]], [[11, 12, 13], [13, 389, 389]])
    """
    # BEGIN SOLUTION
    padded = events + [PAD] * length
    starts = range(0, len(events) - 1, stride)
    # A row holds one event more than a window: the target of its last input.
    rows = [padded[start : start + length + 1] for start in starts]
    windows = torch.tensor(rows, dtype=torch.long).reshape(len(rows), length + 1)
    return windows[:, :-1], windows[:, 1:]
    # END SOLUTION


def allowed_events(events: list[int]) -> Bool[Tensor, "vocab"]:
    """A mask of all 390 events: which of them may come next in a piece that began with ``events``?

    Each of ``events`` was itself allowed when it came. A pitch is *sounding* from its note-on
    until its note-off. Two cases come before all others:

    - Once there has been an ``END``, only ``PAD`` is allowed.
    - Directly after a velocity event, only the note-ons of pitches that are not sounding are.

    Otherwise these events are allowed, and no others:

    - a note-on, if its pitch is not sounding and there has been a velocity event;
    - a note-off, if its pitch is sounding and there has been a time shift since its last note-on;
    - every time shift;
    - every velocity event, except the same one as the latest;
    - ``END``, if no pitch is sounding, as in an empty piece.

    One exception: while all 128 pitches are sounding, nothing could follow a velocity event, so
    allow none. The tests do not insist on this: they also accept the list above as it stands.

    >>> allowed = allowed_events([VELOCITY + 20, NOTE_ON + 60, TIME_SHIFT + 49, NOTE_ON + 64])
    >>> allowed[[NOTE_ON + 60, NOTE_ON + 62, NOTE_OFF + 60, NOTE_OFF + 64, END]].tolist()
    [False, True, True, False, False]
    >>> int(allowed.sum())  # 126 note-ons, 1 note-off, 100 time shifts and 31 velocities
    258
    """
    # BEGIN SOLUTION
    sounding: set[int] = set()
    releasable: set[int] = set()  # the sounding pitches whose notes have some length by now
    latest_velocity = None
    for event in events:
        if event < NOTE_OFF:
            sounding.add(event - NOTE_ON)
        elif event < TIME_SHIFT:
            sounding.remove(event - NOTE_OFF)
            releasable.remove(event - NOTE_OFF)
        elif event < VELOCITY:
            releasable = set(sounding)
        elif event < END:
            latest_velocity = event

    strikes = [NOTE_ON + pitch for pitch in range(PITCHES) if pitch not in sounding]
    if END in events:
        choices = [PAD]
    elif events and events[-1] == latest_velocity:
        choices = strikes
    else:
        choices = [NOTE_OFF + pitch for pitch in releasable]
        choices += range(TIME_SHIFT, VELOCITY)
        if strikes:  # or nothing at all could follow the velocity event
            choices += [event for event in range(VELOCITY, END) if event != latest_velocity]
        if latest_velocity is not None:
            choices += strikes
        if not sounding:
            choices.append(END)

    allowed = torch.zeros(VOCAB_SIZE, dtype=torch.bool)
    allowed[choices] = True
    return allowed
    # END SOLUTION
