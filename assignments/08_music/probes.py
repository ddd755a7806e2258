"""Probes and comparisons that several tests share, and the telltales of known mistakes."""

import torch

from headwork.checks import attempt, telltale

END, PAD = 388, 389
FIELDS = ("pitch", "start", "end", "velocity")
PAIR = ("inputs", "targets")


def on(pitch):
    return pitch


def off(pitch):
    return 128 + pitch


def shift(ticks):
    return 255 + ticks


def loudness(number):
    return 356 + number


WORDS = (
    {on(pitch): f"on:{pitch}" for pitch in range(128)}
    | {off(pitch): f"off:{pitch}" for pitch in range(128)}
    | {shift(ticks): f"shift:{ticks}" for ticks in range(1, 101)}
    | {loudness(number): f"bin:{number}" for number in range(32)}
    | {END: "end", PAD: "pad"}
)


def in_words(events):
    return " ".join(WORDS.get(event, f"?{event}") for event in events)


def tail(events, most=8):
    return ("… " if len(events) > most else "") + in_words(events[-most:])


# Probes. A note travels as a plain tuple, and becomes the student's own Note on arrival.


def as_notes(impl, notes):
    return [impl.Note(*note) for note in notes]


def waiting(ticks):
    return lambda impl: impl.time_shifts(ticks)


def encoding(notes):
    return lambda impl: impl.encode_notes(as_notes(impl, notes))


def decoding(events):
    return lambda impl: impl.decode_events(events)


def transposing(events, semitones):
    return lambda impl: impl.transpose_events(events, semitones)


def stretching(notes, factor):
    return lambda impl: impl.stretch_notes(as_notes(impl, notes), factor)


def cutting(events, length, stride):
    return lambda impl: impl.training_windows(events, length, stride)


def continuing(events):
    return lambda impl: impl.allowed_events(events)


# Comparisons with the reference, which speak of events and notes and not of bare numbers.


def same_events(check, probe):
    actual, expected = check.both(probe)
    if isinstance(actual, list) and all(type(event) is int for event in actual):
        for index, (got, wanted) in enumerate(zip(actual, expected, strict=False)):
            if got != wanted:
                place = f"after {tail(actual[:index], 5)}" if index else "at the start"
                seen = f"{in_words([got])} ({got}); expected {in_words([wanted])} ({wanted})"
                check.that(False, f"{place}, event {index} is {seen}")
        check.that(
            len(actual) == len(expected),
            f"the result has length {len(actual)} and is [{tail(actual)}]; "
            f"expected length {len(expected)} and [{tail(expected)}]",
        )
    check.equal(actual, expected)


def same_notes(check, probe, atol=1e-4):
    actual, expected = check.both(probe)
    if isinstance(actual, list) and len(actual) == len(expected):
        for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
            if isinstance(got, list) and len(got) == len(FIELDS):
                for field, one, other in zip(FIELDS, got, wanted, strict=True):
                    check.equal(one, other, f"the {field} of note {index}", rtol=0, atol=atol)
    check.equal(actual, expected, "the list of notes", rtol=0, atol=atol)


def same_mask(check, events, velocities=False):
    """Which velocities are allowed is a small matter, and is compared only on request."""
    actual, expected = check.both(continuing(events))
    kind = (expected.shape, expected.dtype)
    if not isinstance(actual, torch.Tensor) or (actual.shape, actual.dtype) != kind:
        check.equal(actual, expected, "the mask")
    wrong = (actual != expected).nonzero().flatten().tolist()
    wrong = [event for event in wrong if velocities or not loudness(0) <= event < END]
    if wrong:
        verb = "allows" if actual[wrong[0]] else "forbids"
        others = f", and is wrong about {len(wrong) - 1} more" if wrong[1:] else ""
        place = f"after {tail(events)}" if events else "in an empty piece"
        check.that(False, f"{place}, the mask {verb} {in_words(wrong[:1])}{others}")


# Inputs


def some_pitches(draw, count):
    """Different pitches of a piano, from the lowest up."""
    return sorted(draw.shuffled(range(21, 109))[:count])


def performance(draw, bars):
    """Notes off the grid, with chords, held and repeated keys, long gaps and changes of loudness.

    Times lie 3 to 4 ms from a tick, early and late by turns, so none is near a tie.
    """
    notes, tick = [], 0
    for _ in range(bars):
        times = []
        for step in range(6):
            times.append((tick + (-1) ** step * draw.integer(30, 41) / 100) / 100)
            tick += draw.integer(101, 260) if step == 3 else draw.integer(2, 60)
        low, middle, high = some_pitches(draw, 3)
        soft, loud = 4 * draw.integer(9, 16), 4 * draw.integer(17, 32)
        notes += [
            (low, times[0], times[3], loud),
            (high, times[0], times[1], loud + 3),
            (high, times[1], times[2], soft + 1),
            (middle, times[2], times[3], soft + 2),
            (low, times[4], times[5], loud + 1),
        ]
    return notes


def phrase(draw):
    """Events in which three notes overlap, and end in another order than they began."""
    low, middle, high = some_pitches(draw, 3)
    soft, loud = loudness(draw.integer(1, 15)), loudness(draw.integer(17, 31))
    a, b, c, d = (shift(draw.integer(2, 100)) for _ in range(4))
    return [
        *(loud, on(high), a, on(low), b, soft, on(middle)),
        *(c, off(middle), shift(100), d, off(low), off(high)),
    ]


# Telltales, for the few mistakes that fail the tests differently in each style of code. Where one
# has a second result, the first is a plain case: a deeper fault must not pass for the small one.


@telltale("decode_events")
def a_chord_from_the_top(draw):
    return decoding([loudness(20), on(67), on(60), shift(25), off(67), off(60), END])


@telltale("decode_events")
def a_note_before_any_velocity(draw):
    note = [on(60), shift(25), off(60), END]
    plain, bare = decoding([loudness(20), *note]), decoding(note)
    return lambda impl: (plain(impl), attempt(lambda: bool(bare(impl)[0][3] == 64)))


def without_velocities(events):
    def probe(impl):
        mask = impl.allowed_events(events)
        return torch.cat([mask[: loudness(0)], mask[END:]])

    return probe


@telltale("allowed_events")
def a_key_just_struck(draw):
    return without_velocities([loudness(20), on(60), shift(25), on(64), on(67)])


@telltale("allowed_events")
def two_keys_down(draw):
    return without_velocities([loudness(20), on(60), on(64), shift(25)])
