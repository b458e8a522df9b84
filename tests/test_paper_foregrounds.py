import numpy as np
import pytest

from saddlery import InputError
from saddlery_problems.objects.foregrounds import from_colour, from_local_threshold, from_marks

ROWS, COLUMNS = np.mgrid[:60, :160]
TRUTH = np.any([np.hypot(ROWS - 30, COLUMNS - column) <= 10 for column in (20, 80, 140)], axis=0)
MARKS = np.where(np.hypot(ROWS - 30, COLUMNS - 20) < 7, 1, 2 * (ROWS < 5))
RED, GREEN = (180, 60, 60), (60, 180, 60)


def noisy(image, sigma=8):
    return image + np.random.default_rng(0).normal(0, sigma, image.shape)


def painted(inside, outside):
    return noisy(np.where(TRUTH[..., None], inside, outside))


def assert_finds_the_disks(f, least=0.97):
    assert (f.shape, f.dtype) == (TRUTH.shape, float)
    assert 0 <= f.min() <= f.max() <= 1
    assert ((f > 0.5) & TRUTH).sum() / ((f > 0.5) | TRUTH).sum() > least


@pytest.mark.parametrize("colours", [(RED, GREEN), ([50], [150]), ((*RED, 255), (*GREEN, 255)), (RED * 3, GREEN * 3)])
@pytest.mark.parametrize("unit", [1, 1 / 255, 257])
def test_marks_and_colours_work_in_any_units_and_channels(colours, unit):
    image = painted(*colours).squeeze() * unit
    inside, outside = np.multiply(colours, unit)
    assert_finds_the_disks(from_marks(image, MARKS))
    assert_finds_the_disks(from_colour(image, foreground=inside))
    assert_finds_the_disks(from_colour(image, background=outside))


def test_marks_tell_colours_apart_that_no_single_channel_does():
    stripes = (COLUMNS % 2).astype(bool)
    image = noisy(100.0 * np.dstack([stripes, stripes ^ TRUTH]))
    assert_finds_the_disks(from_marks(image, MARKS))


def test_a_hot_pixel_under_a_mark_does_no_harm():
    image = painted([150], [50])
    image[30, 20] = 60_000
    assert_finds_the_disks(from_marks(image, MARKS))


def test_an_unmarked_grey_goes_to_the_nearer_class():
    f = from_marks([[0, 30, 70, 100, 250]], [[2, 0, 0, 1, 0]])
    assert (f > 0.5).tolist() == [[False, False, True, True, True]]


def test_bytes_do_not_wrap_around():
    assert_finds_the_disks(from_colour(np.where(TRUTH, 10, 200).astype(np.uint8), background=np.uint8(201)))


@pytest.mark.parametrize(("polarity", "sign"), [("bright", 1), ("dark", -1)])
def test_a_local_threshold_follows_the_light(polarity, sign):
    image = noisy((1 + TRUTH) * (50 + COLUMNS * 0.6), sigma=3)
    assert image[TRUTH].min() < image[~TRUTH].max()
    assert_finds_the_disks(from_local_threshold(sign * image, 31, polarity), 0.85)


def test_nothing_is_found_in_nothing():
    blank = np.full((40, 50), 7)
    assert not from_colour(blank, background=7).any()
    assert not from_colour(blank, foreground=0).any()
    assert not from_local_threshold(blank, 1000).any()
    assert not from_local_threshold([[1]], 3).any()
    assert (from_local_threshold(noisy(blank), 15) > 0.5).mean() < 0.002


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: from_marks(np.zeros(5), MARKS), "rows, columns"),
        (lambda: from_marks(np.zeros((0, 4)), MARKS), "not empty"),
        (lambda: from_marks(TRUTH, MARKS.T), "marks has shape"),
        (lambda: from_marks(TRUTH, MARKS * 3), "found 6"),
        (lambda: from_marks(TRUTH, MARKS == 1), "no background is marked"),
        (lambda: from_marks(TRUTH, MARKS & 2), "no object is marked"),
        (lambda: from_colour(TRUTH), "exactly one"),
        (lambda: from_colour(TRUTH, foreground=1, background=0), "exactly one"),
        (lambda: from_colour(TRUTH, foreground=RED), "1 channel"),
        (lambda: from_colour(TRUTH, background="red"), "background colour must hold real numbers"),
        (lambda: from_colour([[np.nan]], background=0), "NaN"),
        (lambda: from_local_threshold(TRUTH, 2), "from 3 to"),
        (lambda: from_local_threshold(TRUTH, "wide"), "window must be"),
        (lambda: from_local_threshold(TRUTH, 9, "light"), "polarity"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
