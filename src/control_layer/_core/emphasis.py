"""Markdown's emphasis, which a reader sees through: `we **guarantee**` says "we guarantee"."""

import re
from collections.abc import Callable

from control_layer._core.values import fold

# Between two letters an underscore is a part of the word.
_MARKS = re.compile(r"[*~`]|(?<!\w)_++|(?<!_)_++(?!\w)")


def foldings(text: str) -> tuple[Callable[[str], str], ...]:
    """The ways to read this text. As written is always one, since a phrase may hold the marks."""
    return (fold, _fold_without_marks) if _MARKS.search(text) else (fold,)


def all_that_is_said(text: str) -> str:
    """A text in which to look for folded phrases."""
    return "\0".join(folding(text) for folding in foldings(text))


def _fold_without_marks(text: str) -> str:
    return fold(_MARKS.sub("", text))
