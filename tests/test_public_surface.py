"""Whatever was public in a release stays as it was, and nothing becomes public by accident."""

from public_surface import pinned, today


def test_all_that_was_released_is_still_there():
    assert not sorted(pinned() - today()), "Programs depend on these. Keep them working."


def test_nothing_new_is_public_unless_it_is_meant_for_good():
    advice = "Make these private, or keep them for ever: python tests/public_surface.py"
    assert not sorted(today() - pinned()), advice
