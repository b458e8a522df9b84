import numpy as np
import pytest

from saddlery import InputError
from saddlery_problems.covering import decompose

ROWS, COLUMNS = np.ogrid[:50, :70]


def disk(row, column, diameter):
    return np.hypot(ROWS - row, COLUMNS - column) <= diameter / 2


def test_by_size():
    body, ears = disk(28, 35, 30), disk(13, 23, 12) | disk(13, 47, 12)
    found = decompose(body | ears, [12, 30, 45])
    assert {size: rows.tolist() for size, rows in found.placements.items()} == {
        12: [[0, 13, 23], [0, 13, 47]],
        30: [[0, 28, 35]],
        45: [],
    }
    for size, mask in (12, ears), (30, body), (45, body & False):
        np.testing.assert_array_equal(found.masks[size], mask)


def test_by_name_with_a_part_cut_by_the_border():
    handle = np.zeros((50, 70), bool)
    handle[24:28, :26] = True
    bars = [np.ones((30, 4)), np.ones((4, 30))]
    found = decompose(handle | disk(25, 30, 16), {"head": range(12, 20, 4), "handle": bars, "nail": np.eye(9)}, mu=20)
    assert found.placements["head"].tolist() == [[1, 25, 30]]
    assert found.placements["handle"][:, :2].tolist() == [[1, 26]]
    assert found.covering.placements[:, 0].tolist() == [1, 3]
    np.testing.assert_array_equal(found.masks["head"] | found.masks["handle"], handle | disk(25, 30, 16))


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([], "no parts"),
        (7, "parts must be"),
        ([np.ones((3, 3))], "dictionary"),
        ([-3], "diameter of part -3"),
        ([1e9], "from 0 to 2000"),
        ({"leg": []}, "'leg' has no templates"),
        ({"leg": "long"}, "'leg' must hold real numbers"),
        ({"leg": [[1, 1], [1, 1]]}, "'leg' must be a diameter"),
        ({"leg": np.zeros((3, 3))}, "'leg' must lie in"),
        ({"leg": np.full((3, 3), 255)}, "from 255 to 255"),
    ],
)
def test_bad_parts_are_named(parts, cause):
    with pytest.raises(InputError, match=cause):
        decompose(disk(20, 20, 9), parts)
