from datetime import UTC, datetime

import pandas as pd
import pytest

from listlab.data.formats.cells import Cells
from listlab.data.formats.times import to_seconds
from listlab.errors import UserError

DAY = datetime(2024, 1, 31, tzinfo=UTC).timestamp()
MOMENT = DAY + 13 * 3600 + 5 * 60


def seconds(*values, time_format=None):
    frame = pd.DataFrame({"time": values}, index=range(2, len(values) + 2))
    return to_seconds(Cells([("lists.csv", "line")], frame), time_format).tolist()


@pytest.mark.parametrize(
    "value",
    [
        "2024-01-31", "2024/1/31", "2024.01.31", "20240131", "31/01/2024", "1/31/2024",
        "31.01.2024", "31.01.24", "1/31/24", "31-Jan-24", "31JAN2024", "January 31st, 2024",
        "Wednesday, 31 January 2024", "2024-Jan-31", "1/31/2024 12:00 AM",
    ],
)  # fmt: skip
def test_days(value):
    assert seconds(value) == [DAY]


@pytest.mark.parametrize(
    "value",
    [
        "2024-01-31 13:05", "2024-01-31T13:05:00Z", "2024-01-31T14:05:00.000+01:00",
        "2024-01-31 08:05:00 -0500", "2024-01-31 13:05:00 UTC", "2024-01-31 18:35:00+05:30",
        "20240131T130500Z", "20240131130500", "1/31/2024 1:05 PM", "Jan 31, 2024 at 1:05\u202fp.m.",
        "Wed, 31 Jan 2024 13:05:00 GMT", "Wed Jan 31 14:05:00 +0100 2024", "1706706300",
        "1706706300.0", "1706706300000", "1706706300000000", "1706706300000000000", "1.7067063E9",
    ],
)  # fmt: skip
def test_moments(value):
    assert seconds(value) == [MOMENT]


def test_a_zone_applies_to_its_own_value_only():
    values = ("2024-01-31T14:05+01:00", "2024-01-31 13:05", "31 Jan 2024 13:05")
    assert seconds(*values) == [MOMENT] * 3


def test_the_column_settles_the_order():
    assert seconds("01/02/2024", "31/01/2024", "01/02/2024") == [DAY + 86400, DAY, DAY + 86400]
    assert seconds("02/01/2024", "01/31/2024") == [DAY + 86400, DAY]
    assert seconds("02/02/2024") == [DAY + 2 * 86400]
    assert seconds("01/02/2024", time_format="%d/%m/%Y") == [DAY + 86400]


def test_spreadsheet_day_numbers():
    assert seconds("45322", "45322.5451388889") == [DAY, MOMENT]


def test_fractions_and_counters():
    assert seconds("1706706300250", "0") == [MOMENT + 0.25, 0]
    assert seconds("31/01/2024 13:05:00,25") == [MOMENT + 0.25]
    assert seconds("3", "-1", "2.5") == [3, -1, 2.5]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/01/2024", "01/02/2024"], "line 3 .*'01/02/2024'.*month-first.*`time_format`"),
        (["24-01-31"], "year-first"),
        (["31/01/2024", "30/01/2024", "01/31/2024"], "line 4 .*'01/31/2024'"),
        (["2024-01-31", ""], "line 3 has no time"),
        ([""], "line 2 has no time"),
        (["1706706300", "soon"], "line 3 .*'soon'"),
        (["2024-01-31", "now"], "line 3 .*'now'"),
        (["2024-02-30"], "line 2"),
        (["20240131", "20241331"], "line 3"),
        (["31 Jan 2024 25:00"], "line 2"),
        (["31 Jan 2024 13:05 EST"], "line 2"),
        (["31 Jan"], "line 2"),
        (["1706706300", "1706706300000"], "line 3 .*another unit"),
    ],
)
def test_refusals(values, message):
    with pytest.raises(UserError, match=message):
        seconds(*values)


def test_time_format_refusals():
    with pytest.raises(UserError, match=r"line 2 .*does not fit"):
        seconds("2024-01-31", time_format="%d/%m/%Y")
    for pattern in "%Q", "mixed":
        with pytest.raises(UserError, match="not a strptime pattern"):
            seconds("2024-01-31", time_format=pattern)
