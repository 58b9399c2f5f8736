"""Whatever was public in a release stays as it was, and nothing becomes public by accident."""

import pytest
from public_surface import _described, breaks, pinned, today


def test_all_that_was_released_is_still_there():
    assert not breaks(pinned(), today()), "Programs depend on these. Keep them working."


def test_nothing_new_is_public_unless_it_is_meant_for_good():
    advice = "Make these private, or keep them for ever: python tests/public_surface.py"
    assert not sorted(today() - pinned()), advice


@pytest.mark.parametrize(
    ("later", "is_break"),
    [
        (lambda a, b=1, *, c: None, False),
        (lambda a, b=1, c=0, *, d=0: None, False),
        (lambda a, b=1, *, c, d: None, True),
        (lambda a, b, *, c: None, True),
        (lambda a, b=2, *, c: None, True),
        (lambda a, *, b=1, c: None, True),
        (lambda a, /, b=1, *, c: None, True),
        (lambda z, b=1, *, c: None, True),
        (None, True),
    ],
)
def test_a_break_is_told_from_an_addition(later, is_break):
    then = set(_described("f", lambda a, b=1, *, c: None))
    assert bool(breaks(then, set(_described("f", later)))) == is_break
