"""Markdown and HTML, which a reader sees through: `we <b>guarantee</b>` says "we guarantee"."""

import html
import re
from collections.abc import Callable

from control_layer._core.patterns import lazy_regex
from control_layer._core.words.edges import fold_apart

# No part of these can run past the start of the next one, which keeps a search linear.
_TAG = r"""<(?:/?(?P<tag>[A-Za-z][\w:-]*+)(?:"[^"<]*+"|'[^'<]*+'|[^<>])*+>|!--[^<]*?-->)"""
_LINK_TARGET = r"\]\((?:[^()\]]|\([^()\]]*+\))*+\)|\]\[[^\[\]]*+\]"
_ENTITY = r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z]\w{1,30});"
_LINE_START = r"\n[ \t]*+(?:>[ >]*+|#{1,6} )"
# Between two letters an underscore is a part of the word.
_MARKS = r"\[\^\w{1,20}\]|[*~`\[\]\u0301]|!(?=\[)|\\(?=\W|_)|(?<!\w)_++|(?<!_)_++(?!\w)"

SPANNING = f"{_TAG}|{_LINK_TARGET}|{_ENTITY}"
"""Markup that means something only as a whole."""
UNFINISHED = (
    r"""(?:<[A-Za-z/](?:"[^"<]*+"?|'[^'<]*+'?|[^<>])*+|<![^<]*+"""
    r"|\]\([^\]]*+|\]\[[^\[\]]*+)\Z"
)
_MARKUP = lazy_regex(f"{SPANNING}|{_LINE_START}|{_MARKS}")
_BREAKS = lazy_regex(r"(?i:br|hr|p|div|li|[uod]l|d[dt]|t[rdh]|table|h\d|blockquote|pre|section)")
_UNSEEN = lazy_regex(r"""<!--[^<]*?-->|\]\([^()\s\]]*+\)|<[A-Za-z][\w:-]*+\s[^<>=]*+=[^<>]*+>""")
_HYPHEN = lazy_regex(r"(?<=[^\W\d_])[-‐‑](?=[^\W\d_])")
_TWO_SCRIPTS = lazy_regex("[A-Za-z][А-яЁё]|[А-яЁё][A-Za-z]")
_WORD = lazy_regex(r"[^\W_]+")
_LATIN, _CYRILLIC = "aceopxyABCEHKMOPTX", "асеорхуАВСЕНКМОРТХ"
_AS_CYRILLIC, _AS_LATIN = str.maketrans(_LATIN, _CYRILLIC), str.maketrans(_CYRILLIC, _LATIN)
_TYPOGRAPHIC_SIGN = lazy_regex(r"[^\w\x00-\x7f]|&[#\w]{2,30};")

Folding = Callable[[str], str]


def foldings(text: str) -> tuple[Folding, ...]:
    """The ways to read this text. As written is always one, since a phrase may hold markup."""
    has_markup = bool(_MARKUP.search(text))
    others = {
        _fold_as_shown: has_markup,
        _fold_as_heard: has_markup or _HYPHEN.search(text) or _TWO_SCRIPTS.search(text),
        _signs: _TYPOGRAPHIC_SIGN.search(text),
    }
    return (fold_apart, *(folding for folding, may_differ in others.items() if may_differ))


def without_unseen(text: str) -> str:
    """Comments, the targets of links and tags' attributes, none of which a reader sees."""
    return _UNSEEN.sub(
        lambda part: "]" if part[0][0] == "]" else _MARKUP.sub(_shown, part[0]), text
    )


def _fold_as_shown(text: str) -> str:
    return fold_apart(_MARKUP.sub(_shown, text))


def _fold_as_heard(text: str) -> str:
    """A "full-refund policy" says "full refund", and «cкидка» with a Latin c says «скидка»."""
    shown = _HYPHEN.sub(" ", _MARKUP.sub(_shown, text))
    return fold_apart(_WORD.sub(_in_one_script, shown) if _TWO_SCRIPTS.search(shown) else shown)


def _in_one_script(word: re.Match[str]) -> str:
    if not _TWO_SCRIPTS.search(word[0]):
        return word[0]
    latin = word[0].translate(_AS_LATIN)
    return latin if latin.isascii() else word[0].translate(_AS_CYRILLIC)


def _signs(text: str) -> str:
    return _WORD.sub("\0", _MARKUP.sub(_shown, text))


def _shown(markup: re.Match[str]) -> str:
    if markup[0].startswith("&"):
        return html.unescape(markup[0])
    return " " if markup[0].startswith("\n") or _BREAKS.fullmatch(markup["tag"] or "") else ""
