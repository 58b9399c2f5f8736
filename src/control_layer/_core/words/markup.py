"""Markdown and HTML, which a reader sees through: `we <b>guarantee</b>` says "we guarantee"."""

import html
import re
from collections.abc import Callable

from control_layer._core.patterns import lazy_regex
from control_layer._core.values import fold

# No part of these can run past the start of the next one, which keeps a search linear.
_TAG = r"""<(?:/?(?P<tag>[A-Za-z][\w:-]*+)(?:"[^"<]*+"|'[^'<]*+'|[^<>])*+>|!--[^<]*?-->)"""
_LINK_TARGET = r"\]\((?:[^()\]]|\([^()\]]*+\))*+\)|\]\[[^\[\]]*+\]"
_ENTITY = r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z]\w{1,30});"
_LINE_START = r"\n[ \t]*+(?:>[ >]*+|#{1,6} )"
# Between two letters an underscore is a part of the word.
_MARKS = r"[*~`\[\]\u0301]|!(?=\[)|\\(?=\W|_)|(?<!\w)_++|(?<!_)_++(?!\w)"

SPANNING = f"{_TAG}|{_LINK_TARGET}|{_ENTITY}"
"""Markup that means something only as a whole."""
UNFINISHED = (
    r"""(?:<[A-Za-z/](?:"[^"<]*+"?|'[^'<]*+'?|[^<>])*+|<![^<]*+"""
    r"|\]\([^\]]*+|\]\[[^\[\]]*+)\Z"
)
_MARKUP = lazy_regex(f"{SPANNING}|{_LINE_START}|{_MARKS}")
_BREAKS = lazy_regex(r"(?i:br|hr|p|div|li|[uod]l|d[dt]|t[rdh]|table|h\d|blockquote|pre|section)")

Folding = Callable[[str], str]


def foldings(text: str) -> tuple[Folding, ...]:
    """The ways to read this text. As written is always one, since a phrase may hold markup."""
    return (fold, _fold_as_shown) if _MARKUP.search(text) else (fold,)


def _fold_as_shown(text: str) -> str:
    return fold(_MARKUP.sub(_shown, text))


def _shown(markup: re.Match[str]) -> str:
    if markup[0].startswith("&"):
        return html.unescape(markup[0])
    return " " if markup[0].startswith("\n") or _BREAKS.fullmatch(markup["tag"] or "") else ""
