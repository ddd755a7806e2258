"""Dates and times, as they are really written."""

from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwork.errors import UserError
from headwork.intake.moments import day_comes_first, read_moment

QUICK = settings(max_examples=60)
EVENING = datetime(2027, 1, 20, 23, 59)


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-20T23:59:00",
        " '2027/1/20 23:59 ",
        "1/20/27 23:59",
        "1/20/2027 11:59:00 PM",
        "20/01/2027 23:59",
        "20.01.2027, 23.59 Uhr",
        "20-Jan-27 23:59",
        "46407.999305556",
        "Jan 20, 2027 at 11:59pm",
        "11:59 p.m. on January 20th, 2027",
        "Wednesday, 20 January 2027, 11:59\u202fPM",
        "Mittwoch, 20. Januar 2027, 23:59",
        "mercredi 20 janvier 2027 à 23h59",
        "miércoles, 20 de enero de 2027, 23:59",
        "quarta-feira, 20 jan. 2027, 23:59",
        "2027年 01月 20日(水曜日) 23:59",
    ],
)
def test_a_time_with_no_zone_gets_none(text):
    assert read_moment(text, "times.csv:2") == EVENING


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-21T07:59:00Z",
        "2027-01-21 07:59:00.000000000 Z",
        "2027-01-20 23:59:00 -0800",
        "2027-01-20T23:59-08:00",
        "2027-01-21 09:59 GMT+2",
        "2027-01-21 13:29 (UTC+05:30)",
        "Wednesday, January 20, 2027 11:59:00 PM PST",
        "Wed Jan 20 23:59:00 PST 2027",
        "1800518340",
    ],
)
def test_a_zone_is_kept(text):
    assert read_moment(text, "times.csv:2") == datetime(2027, 1, 21, 7, 59, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("03/04/2027 10:00", "ambiguous"),
        ("03/04/2027", "ambiguous"),
        ("3.4.27 10:00", "ambiguous"),
        ("2027-01-20 23:59 CST", "zone CST"),
        ("2027-01-20", "no time"),
        ("Jan 20 at 11:59pm", "no year"),
        ("January 2027 10:00", "no day"),
        ("23:59", "no day"),
        ("2027-13-01 10:00", "not a date"),
        ("2027-02-30 10:00", "not a date"),
        ("20 January 2027, midnight", "not a date"),
        ("1027-01-20 10:00", "year 1027"),
        ("########", "not a date"),
        ("", "not a date"),
    ],
)
def test_what_is_in_doubt_is_refused(text, cause):
    with pytest.raises(UserError, match=rf"^times\.csv:2 has .*{cause}.*2027-01-20 23:59"):
        read_moment(text, "times.csv:2")


def test_a_column_settles_the_order_only_if_it_keeps_to_one():
    assert day_comes_first(["03/04/2027 9:00", "20/04/2027 9:00"]) is True
    assert day_comes_first(["03/04/2027 9:00", "3/20/2027 9:00"]) is False
    assert day_comes_first(["03/04/2027 9:00", "2027-04-20 9:00"]) is None
    assert day_comes_first(["20/04/2027 9:00", "4/20/2027 9:00"]) is None
    assert read_moment("03/04/2027 9:00", "", day_first=True) == datetime(2027, 4, 3, 9)
    assert read_moment("03/04/2027 9:00", "", day_first=False) == datetime(2027, 3, 4, 9)


@QUICK
@given(st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1)), st.integers(-48, 56))
def test_what_is_written_is_read_back_or_refused(moment, quarters):
    moment = moment.replace(second=0, microsecond=0)
    zoned = moment.replace(tzinfo=timezone(timedelta(minutes=15 * quarters)))
    assert read_moment(zoned.isoformat(), "") == zoned
    assert read_moment(f"{moment:%A, %d %B %Y, %I:%M %p}", "") == moment
    for text in (f"{moment:%d/%m/%Y %H:%M}", f"{moment:%m/%d/%y %I:%M %p}"):
        if moment.day > 12 or moment.day == moment.month:
            assert read_moment(text, "") == moment
        else:
            with pytest.raises(UserError, match="ambiguous"):
                read_moment(text, "")


@QUICK
@given(st.lists(st.sampled_from([*"0129:/-+., T", "2027", "Jan", "pm", "UTC", "99", "1e9", "inf"])))
def test_any_text_is_a_time_or_a_sentence(parts):
    try:
        assert read_moment("".join(parts), "here").year >= 1990
    except UserError as error:
        assert str(error).startswith("here has")
