import pytest

from nonlex.wording import clock, counted


@pytest.mark.parametrize(
    ("time_s", "shown"), [(7.25, "0:07.25"), (59.999, "1:00.00"), (3727.5, "1:02:07.50")]
)
def test_clock(time_s, shown):
    assert clock(time_s) == shown


def test_counted():
    assert [counted(1, "group"), counted(0, "group"), counted(1200, "miss")] == [
        "1 group",
        "0 groups",
        "1,200 misses",
    ]
