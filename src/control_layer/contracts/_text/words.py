"""Text made plain for matching, and the stems of its words."""

import re
import unicodedata
from functools import lru_cache

import snowballstemmer

_PLAIN = str.maketrans("ё–—‑‒−²“”„|", 'е-----2"""\t')
_WORD = re.compile(r"[a-zа-я]+|/?\d+")
_MAX_WORD_CHARS = 40


def fold(text: str) -> str:
    """Lower case, with one kind of space, dash and cell border. Positions do not move."""
    return "".join(map(_folded, text)).translate(_PLAIN)


@lru_cache(maxsize=4096)
def _folded(character: str) -> str:
    return " " if unicodedata.category(character) in ("Zs", "Cf") else character.lower()[0]


def stems(text: str) -> frozenset[str]:
    """Of words and digits."""
    return frozenset(_stem(it[:_MAX_WORD_CHARS]) for it in _WORD.findall(fold(text)))


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    # A stemmer keeps state, so threads cannot share one.
    stem: str = snowballstemmer.stemmer("english" if word.isascii() else "russian").stemWord(word)
    # «Стойка» and «стоек», «ячейка» and «ячеек» differ by a vowel that comes and goes.
    return re.sub(r"(?<=..)[йеоь](?=[кцн]$)|(?<=..u)s$", "", stem)


def roots(text: str) -> frozenset[str]:
    """Stems cut short, so that «кроссировка» and «кросс-коннект» have one in common."""
    return frozenset(it if it[-1].isdigit() else it[:5] for it in stems(text))
