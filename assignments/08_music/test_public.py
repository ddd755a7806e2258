"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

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


@exercise("time_shifts")
def test_a_short_gap(check, draw):
    """A gap of less than a second is one event."""
    same_events(check, waiting(draw.integer(2, 99)))


@exercise("time_shifts", weight=2)
def test_a_long_gap(check, draw):
    """A longer gap takes several events, the longest first."""
    same_events(check, waiting(100 * draw.integer(2, 5) + draw.integer(2, 90)))


@exercise("time_shifts")
def test_whole_seconds(check, draw):
    """Nothing is left over from a whole number of seconds, or from no gap at all."""
    same_events(check, waiting(100 * draw.integer(2, 5)))
    same_events(check, waiting(0))


@exercise("encode_notes")
def test_one_note(check, draw):
    """A note is a velocity, a note-on, a time shift and a note-off, and END closes the piece."""
    note = (draw.integer(21, 109), 0.0, draw.integer(1, 4) / 4, draw.integer(32, 128))
    same_events(check, encoding([note]))


@exercise("encode_notes", weight=2)
def test_velocity_is_sent_when_its_bin_changes(check, draw):
    """A velocity event is sent only when the bin changes."""
    loud = 4 * draw.integer(17, 32)
    velocities = [loud, loud, loud + 3, loud + 2 - 4 * draw.integer(1, 9), loud + 1]
    notes = [(60 + i, i / 2, i / 2 + 0.25, velocity) for i, velocity in enumerate(velocities)]
    same_events(check, encoding(notes))


@exercise("encode_notes", weight=2)
def test_the_order_within_a_tick(check, draw):
    """Within one tick, note-offs come before note-ons, each from the lowest pitch up."""
    low, middle, high = some_pitches(draw, 3)
    first = [(high, 0.0, 0.5, 100), (middle, 0.0, 0.5, 80)]
    same_events(check, encoding([*first, (middle, 0.5, 1.25, 60), (low, 0.5, 1.25, 40)]))


@exercise("encode_notes", weight=2)
def test_rounding_does_not_drift(check, draw):
    """Every start and end goes to its own nearest tick, so rounding errors do not add up."""
    pitch = draw.integer(40, 80)
    notes = [(pitch + i, i * 2 / 3, (i * 2 + 1) / 3, 40 + 8 * i) for i in range(5)]
    same_events(check, encoding(notes))


@exercise("encode_notes", weight=3)
def test_a_performance(check, draw):
    """Notes may overlap, repeat, and lie more than a second apart."""
    same_events(check, encoding(performance(draw, bars=1)))


@exercise("encode_notes")
def test_a_note_too_short_to_write(check, draw):
    """A note that starts and ends on the same tick is left out."""
    low, high = some_pitches(draw, 2)
    same_events(check, encoding([(low, 0.0, 0.5, 80), (high, 0.248, 0.252, 40)]))


@exercise("decode_events")
def test_one_note_is_heard(check, draw):
    """A note has its pitch, its times in seconds, and the velocity in the middle of its bin."""
    pitch, ticks = draw.integer(21, 109), draw.integer(2, 100)
    events = [shift(20), loudness(draw.integer(1, 32)), on(pitch), shift(ticks), off(pitch), END]
    same_notes(check, decoding(events))


@exercise("decode_events", weight=3)
def test_overlapping_notes_are_heard(check, draw):
    """Notes may overlap. Each keeps the velocity of its note-on, and they are sorted by start."""
    same_notes(check, decoding([*phrase(draw), END]))


@exercise("decode_events")
def test_a_key_struck_twice_or_released_twice(check, draw):
    """A second note-on ends the first note, and a second note-off is skipped."""
    pitch = draw.integer(21, 109)
    struck = [loudness(20), on(pitch), shift(30), on(pitch), shift(45)]
    same_notes(check, decoding([*struck, off(pitch), shift(10), off(pitch), END]))


@exercise("decode_events")
def test_the_piece_stops_at_the_end(check, draw):
    """The piece stops at END, and so do the notes that are still sounding."""
    low, high = some_pitches(draw, 2)
    events = [loudness(20), on(low), shift(30), END, on(high), shift(45), off(high), PAD]
    same_notes(check, decoding(events))


@exercise("transpose_events", weight=2)
def test_only_pitches_move(check, draw):
    """Note-ons and note-offs move, and every other event stays."""
    same_events(check, transposing([*phrase(draw), END, PAD], draw.integer(1, 13)))


@exercise("transpose_events", weight=2)
def test_pitches_that_leave_the_keyboard(check, draw):
    """A note-on or note-off whose pitch leaves 0 to 127 is left out."""
    pitches = [1, draw.integer(21, 109), 126]
    events = [loudness(20), *map(on, pitches), shift(50), *map(off, pitches), END]
    same_events(check, transposing(events, draw.integer(2, 13)))
    same_events(check, transposing(events, -draw.integer(2, 13)))


@exercise("stretch_notes", weight=2)
def test_notes_and_silences_stretch(check, draw):
    """Notes and silences alike last factor times as long."""
    low, high = some_pitches(draw, 2)
    notes = [(low, 0.4, 1.2, 80), (high, 2.0, 2.8, 45)]
    same_notes(check, stretching(notes, 1 + draw.integer(1, 4) / 4))


@exercise("training_windows", weight=2)
def test_targets_are_one_event_ahead(check, draw):
    """Each target is the event after its input, and windows start stride apart."""
    events, length, stride = draw.shuffled(range(END))[:20], 5, 3

    def first_windows(impl):
        return [part[:3] for part in impl.training_windows(events, length, stride)]

    check.matches_reference(first_windows, PAIR)


@exercise("training_windows", weight=2)
def test_the_last_windows_are_padded(check, draw):
    """Windows go on while they have a real target, and PAD fills what is left."""
    check.matches_reference(cutting([*draw.shuffled(range(END))[:10], END], 6, 4), PAIR)


@exercise("allowed_events", weight=2)
def test_keys_that_are_down(check, draw):
    """A key that is down may come up, any other may go down, and the piece may not end yet."""
    low, middle, high = some_pitches(draw, 3)
    chord = [loudness(20), on(low), on(middle), on(high)]
    same_mask(check, [*chord, shift(30), off(middle), shift(10)])


@exercise("allowed_events")
def test_silence_may_end_the_piece(check, draw):
    """The piece may end once every key is up."""
    same_mask(check, phrase(draw))


@exercise("allowed_events")
def test_a_note_needs_some_length(check, draw):
    """A key may not come up until the clock has moved."""
    low, middle, high = some_pitches(draw, 3)
    same_mask(check, [loudness(20), on(middle), shift(30), on(low), on(high)])


@exercise("allowed_events")
def test_the_rules_for_velocities(check, draw):
    """A velocity comes before the first note-on, leads to a note-on, and is not repeated."""
    start = [loudness(draw.integer(0, 16)), on(draw.integer(21, 109)), shift(30)]
    for events in ([], start, [*start, loudness(draw.integer(16, 32))]):
        same_mask(check, events, velocities=True)


@exercise("allowed_events", weight=0.5)
def test_only_padding_follows_the_end(check, draw):
    """After END, only PAD is allowed."""
    same_mask(check, [*phrase(draw), END], velocities=True)
