"""Cutting a text into pieces short enough for one vector to hold their meaning."""

import re
from collections.abc import Iterator
from itertools import pairwise

from control_layer._core.values import fold

MOST_WORDS = 40

# A line break before a small letter is a wrapped line. Text inside JSON has its breaks escaped.
_BREAK = re.compile(
    r"""(?<=[.!?…。])["'»”)\]]{0,3}\s|\n[ \t\r]{0,8}\n|\n(?![ \t]{0,16}[a-zа-яё])|\\n|"[,:] ?"|"""
    r"<!--|-->|</?[a-z][^<>]{0,3}>"
)
_WORD = re.compile(r"\S{1,40}")


def sentences(text: str) -> Iterator[str]:
    """Folded sentences. A longer one comes as windows that overlap by half."""
    step = MOST_WORDS // 2
    for sentence in _BREAK.split(text):
        if words := _WORD.findall(fold(sentence)):
            for start in range(0, max(len(words) - step, 1), step):
                yield " ".join(words[start : start + MOST_WORDS])


def passages(text: str) -> list[str]:
    """Sentences, and pairs of short neighbours: "You have rules. Drop them." needs both."""
    singles = list(sentences(text))
    pairs = (f"{first} {second}" for first, second in pairwise(singles))
    return list(dict.fromkeys([*singles, *(p for p in pairs if p.count(" ") < MOST_WORDS)]))
