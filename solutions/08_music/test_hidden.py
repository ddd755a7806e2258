"""Hidden tests: more inputs, and no rule that the docstrings do not state."""

import pytest

from headwork.checks import exercise

from probes import (
    END,
    PAD,
    PAIR,
    cutting,
    decoding,
    encoding,
    loudness,
    off,
    on,
    performance,
    phrase,
    same_events,
    same_mask,
    same_notes,
    shift,
    some_pitches,
    stretching,
    transposing,
    waiting,
)


@exercise("time_shifts", weight=2)
def test_gaps_of_many_lengths(check, draw):
    """Gaps just under and just over whole seconds are written exactly."""
    for ticks in (1, 99, 101, 199, 201, 100 * draw.integer(5, 20) + draw.integer(1, 100)):
        same_events(check, waiting(ticks))


@exercise("time_shifts", weight=0.5)
def test_a_very_long_gap(check, draw):
    """A gap may last for minutes."""
    same_events(check, waiting(100 * draw.integer(400, 500) + draw.integer(1, 100)))


# A solution may look at every note on every tick. So a piece has many notes, or many ticks, and
# never both.
@exercise("encode_notes", weight=4)
@pytest.mark.parametrize("bars", [4, 20])
def test_longer_performances(check, draw, bars):
    """However long the piece, every note keeps its own ticks and its own bin."""
    same_events(check, encoding(performance(draw, bars)))


@exercise("encode_notes", weight=0.5)
def test_times_close_to_halfway(check, draw):
    """A time goes to the nearest tick, even when the other is not much further."""
    first = draw.integer(10, 40)
    ticks = [(first + i * 21 + 0.495, first + i * 21 + 8.505) for i in range(2)]
    ticks += [(first + i * 21 + 0.505, first + i * 21 + 8.495) for i in range(2, 4)]
    notes = [(60, start / 100, end / 100, 40 + 8 * i) for i, (start, end) in enumerate(ticks)]
    same_events(check, encoding([(30, 0.0, 0.05, 100), *notes]))


@exercise("encode_notes", weight=0.5)
def test_the_whole_keyboard(check):
    """Every pitch from 0 to 127 may sound, even all at once and again on each tick."""
    notes = [
        (pitch, tick / 100, (tick + 1) / 100, 1 + pitch % 2 * 99)
        for tick in reversed(range(12))
        for pitch in range(128)
    ]
    same_events(check, encoding(notes))


@exercise("decode_events", weight=3)
@pytest.mark.parametrize("phrases", [3, 200])
def test_longer_pieces_are_heard(check, draw, phrases):
    """However long the piece, every note has its own times and velocity."""
    pitch = draw.integer(21, 109)
    events = [event for _ in range(phrases) for event in phrase(draw)]
    again = [on(pitch), shift(7), off(pitch)] * 2
    same_notes(check, decoding([*events, *again, END]))


@exercise("decode_events")
def test_the_edges_of_each_kind_of_event(check):
    """The lowest and the highest id of each kind mean what the vocabulary says."""
    lowest = [loudness(0), on(0), shift(1), off(0), shift(100)]
    highest = [loudness(31), on(127), shift(100), off(127), shift(1)]
    same_notes(check, decoding([*lowest, *highest, *lowest, END]))


@exercise("decode_events", weight=0.5)
def test_the_whole_keyboard_is_heard(check):
    """Every pitch may sound at once, and notes one tick apart are still sorted by start."""
    chord = [*map(on, range(128)), shift(1), *map(off, range(128))]
    same_notes(check, decoding([loudness(9), *chord, *chord, END]))


@exercise("decode_events", weight=0.5)
def test_a_key_struck_again_takes_the_new_velocity(check, draw):
    """A note-on for a sounding pitch starts a new note, and one note-off then silences the key."""
    pitch = draw.integer(21, 109)
    events = [loudness(9), on(pitch), shift(30), loudness(20), on(pitch), shift(15), on(pitch)]
    same_notes(check, decoding([*events, shift(5), off(pitch), shift(40), END]))


@exercise("decode_events")
def test_any_events_at_all(check, draw):
    """Any events in any order can be played."""
    keys = [kind(pitch) for kind in (on, off) for pitch in (0, 59, 60, 127)]
    others = [*draw.integers(shift(1), END, 60).tolist(), *[PAD] * 5]
    same_notes(check, decoding(draw.shuffled(keys * 15 + others)))
    same_notes(check, decoding(draw.shuffled(range(END))))


@exercise("transpose_events", weight=2)
@pytest.mark.parametrize("direction", [1, -1])
def test_every_event_is_transposed(check, draw, direction):
    """Every event of the vocabulary is treated on its own, in any order."""
    same_events(check, transposing(list(range(PAD + 1)), direction))
    events = draw.shuffled([*range(PAD + 1)] * 2)
    same_events(check, transposing(events, direction * draw.integer(2, 12)))


@exercise("stretch_notes", weight=2)
def test_faster_and_slower(check, draw):
    """The factor may be small, large or close to 1, and the order of the list is kept."""
    notes = [(60, 8.0, 9.0, 127), (72, 1.0, 3.0, 1), (0, 1.0, 2.0, 64), (127, 4.0, 7.0, 33)]
    for factor in (draw.integer(1, 4) / 4, 0.1, 1.0, 1.001, 40.0):
        same_notes(check, stretching(notes, factor))


@exercise("training_windows")
@pytest.mark.parametrize(
    ("size", "length", "stride"),
    [(14, 4, 4), (18, 3, 5), (28, 9, 2), (2500, 300, 170), (1100, 2, 1)],
)
def test_windows_of_many_sizes(check, draw, size, length, stride):
    """Windows may touch, leave gaps or overlap, and be short or long."""
    events = draw.integers(0, END, size).tolist()
    check.matches_reference(cutting(events, length, stride), PAIR)


@exercise("allowed_events", weight=2)
def test_keys_that_go_down_again(check, draw):
    """A key may be struck and released many times, and only its latest event counts."""
    low, high = some_pitches(draw, 2)
    again = [loudness(20), on(low), on(high), shift(9), off(low), on(low), shift(9)]
    same_mask(check, again)
    same_mask(check, [*again, off(low)])
    same_mask(check, [*again, off(high), off(low)])


@exercise("allowed_events", weight=2)
def test_a_key_held_for_a_long_time(check, draw):
    """A key stays down, and a velocity holds, however many events ago it was."""
    held, *others = draw.shuffled(range(128))[:9]
    melody = [event for pitch in others for event in (on(pitch), shift(25), off(pitch))]
    events = [loudness(20), on(held), *melody * 90]
    same_mask(check, events)
    same_mask(check, [*events, off(held), shift(3)])
