"""The parts of a date, against Python's own calendar."""

from datetime import datetime, timedelta

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from posteriori.encoding.calendar import CYCLES, CalendarBins
from posteriori.encoding.cells import Bins


@given(st.integers(-2 * 10**9, 4 * 10**9) | st.integers(-500_000, 10**6).map(lambda hours: hours * 3600))
def test_positions_follow_the_calendar(seconds):
    moment = datetime(1970, 1, 1) + timedelta(seconds=seconds)
    hour, weekday, season = (cycle.position(np.array([seconds / 86_400]))[0] for cycle in CYCLES.values())
    assert (hour, weekday) == (moment.hour, moment.weekday())
    days_apart = abs(season - (moment.timetuple().tm_yday - 1))
    assert min(days_apart, 366 - days_apart) <= 2


def test_labels_name_hours_weekdays_and_days_of_the_year():
    def labels(part, *edges):
        return CalendarBins(["when"], part, Bins.of(["when"], [np.array(edges)])).labels(0)

    assert labels("hour", 5.5, 6.5) == ["00:00 to 05:59", "06:00 to 06:59", "07:00 to 23:59"]
    assert labels("weekday", 4.5, 5.5) == ["Monday to Friday", "Saturday", "Sunday"]
    assert labels("season", 58.5) == ["1 Jan to 28 Feb", "1 Mar to 31 Dec"]
