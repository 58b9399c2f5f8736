"""Holds back the end of a text for as long as it may grow into a forbidden phrase."""

import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Sequence

from control_layer._core.emphasis import foldings
from control_layer._core.patterns import lazy_regex
from control_layer._core.values import fold

# Only a long run of spaces or marks gets this far. The rest then waits for the end.
_MOST_HELD = 4096
_ESCAPE = lazy_regex(r'\\([nrt"/\\])')


class PhraseGate:
    def __init__(self, phrases: Sequence[str], *, in_json: bool) -> None:
        self._phrases = {fold(phrase): phrase for phrase in phrases}
        self._in_json = in_json
        letters = [_letters(phrase) for phrase in self._phrases]
        self._starts = {each[:end] for each in letters for end in range(1, len(each) + 1)}
        self._longest = max(map(len, letters))
        self._held = ""
        self.found: str | None = None

    def feed(self, piece: str) -> str:
        if len(self._held) > _MOST_HELD:
            return ""
        text = self._held + piece
        held = 0
        for folding in foldings(self._unescaped(text)):
            said = folding(self._unescaped(text))
            if found := [phrase for each, phrase in self._phrases.items() if each in said]:
                self.found = found[0]
                return ""
            held = max(held, self._risky_end(text, said, folding))
        self._held = text[len(text) - held :]
        return text[: len(text) - held]

    def _risky_end(self, text: str, said: str, folding: Callable[[str], str]) -> int:
        """How many of the last characters are the start of a phrase."""
        end = _letters(said)[-self._longest :]
        risky = next((len(end) - at for at in range(len(end)) if end[at:] in self._starts), 0)

        def letters_in_last(count: int) -> int:
            return len(_letters(folding(self._unescaped(text[len(text) - count :]))))

        return bisect_left(range(len(text)), risky, key=letters_in_last)

    def _unescaped(self, text: str) -> str:
        if self._in_json:
            return _ESCAPE.sub(lambda escape: " " if escape[1].isalpha() else escape[1], text)
        return text


def _letters(text: str) -> str:
    """Decomposed, since an accent may come in a later piece than its letter."""
    return unicodedata.normalize("NFD", text)
