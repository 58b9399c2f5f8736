"""The letters, rules and pictures that a PDF page prints."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from pdfminer.pdfdevice import PDFTextDevice
from pdfminer.pdffont import PDFUnicodeNotDefined
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdftypes import resolve1
from pdfminer.utils import apply_matrix_pt, apply_matrix_rect

from control_layer._documents.pdf.limits import MAX_PAGE_LETTERS, MAX_PAGE_RULES
from control_layer._documents.pdf.shapes import Box
from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message

UNKNOWN = "\ufffd"
ASCENT = 0.8
"""The share of a letter's box above its baseline. Fonts' own figures are too often wrong."""

_MAX_RULE_WIDTH = 3
_INVISIBLE_MODES = (3, 7)
_WHITE = (1, (1,), (1, 1, 1), (0, 0, 0, 0))
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


@dataclass(slots=True)
class Letter:
    text: str
    box: Box
    string: int
    """Letters that one command printed have the same number. Later commands have higher ones."""
    font: str = ""
    turn: int = 0
    """The clockwise quarter turns that would set it upright."""
    tracking: float = 0


@dataclass
class Picture:
    box: Box
    pixels: int
    covers: int
    """It hides the strings up to this number; none if it has transparent parts."""


@dataclass
class Printed:
    box: Box
    letters: list[Letter] = field(default_factory=list)
    unseen: list[Letter] = field(default_factory=list)
    """Invisible text and slanted watermarks."""
    rules: list[Box] = field(default_factory=list)
    slants: list[tuple[Box, bool]] = field(default_factory=list)
    """Long slanted lines, each with whether it falls to the right."""
    patches: list[tuple[Box, int]] = field(default_factory=list)
    """White rectangles, each with the last string printed before it."""
    pictures: list[Picture] = field(default_factory=list)
    outlines: int = 0
    """Curves in filled shapes, which may be letters."""

    def turn_upright(self) -> None:
        turns = Counter(letter.turn for letter in self.letters)
        if not turns or not (turn := turns.most_common(1)[0][0]):
            return
        for letter in self.letters + self.unseen:
            letter.box, letter.turn = letter.box.turned(turn, self.box), (letter.turn - turn) % 4
        for picture in self.pictures:
            picture.box = picture.box.turned(turn, self.box)
        self.rules = [rule.turned(turn, self.box) for rule in self.rules]
        self.slants = [(it.turned(turn, self.box), falls != turn % 2) for it, falls in self.slants]
        self.patches = [(box.turned(turn, self.box), last) for box, last in self.patches]
        self.box = self.box.turned(turn, self.box)

    @property
    def is_garbled(self) -> bool:
        """A font with no map to Unicode gives codes, or Russian as accented Latin: `Äîãîâîð`."""
        letters = [it for it in self.letters if not it.text.isspace()]
        unknown = [it.font for it in letters if it.text == UNKNOWN]
        accented = sum("À" <= it.text <= "ÿ" for it in letters)
        # One unreadable sign in the text's own font may be a digit. A bullet has another font.
        fonts = {it.font for it in letters if it.text.isalnum()}
        return (
            len(unknown) > len(letters) / 50
            or accented > len(letters) / 3
            or not fonts.isdisjoint(unknown)
        )


class Recorder(PDFTextDevice):
    """pdfminer's own devices do not tell invisible text, or what was printed over what."""

    def __init__(self, fonts: PDFResourceManager, page: Any, where: str) -> None:
        super().__init__(fonts)
        self.where, self.string, self._invisible, self._tracking = where, 0, False, 0.0
        self.printed = Printed(Box(0, 0, 0, 0))
        PDFPageInterpreter(fonts, self).process_page(page)

    def begin_page(self, page: Any, ctm: Any) -> None:
        left, bottom, right, top = apply_matrix_rect(ctm, page.mediabox)
        self.page_matrix, self._top = ctm, top
        self.printed.box = Box(0, 0, right - left, top - bottom)

    def placed(self, matrix: Any, rect: Any) -> Box:
        left, bottom, right, top = apply_matrix_rect(matrix, rect)
        return Box(left, self._top - top, right, self._top - bottom)

    def render_string(self, textstate: Any, *rest: Any) -> None:
        self.string += 1
        self._invisible = textstate.render in _INVISIBLE_MODES
        self._tracking = textstate.charspace * textstate.scaling / 100
        super().render_string(textstate, *rest)

    def render_char(
        self, matrix: Any, font: Any, size: float, scaling: float, rise: float, cid: int, *_: Any
    ) -> float:
        try:
            text = font.to_unichr(cid).translate(_LIGATURES)
        except PDFUnicodeNotDefined:
            text = UNKNOWN
        if text < " " and not text.isspace():
            text = UNKNOWN
        advance: float = font.char_width(cid) * size * scaling
        # A Type 3 font has a scale of its own, which pdfminer applies only to widths.
        height = size * (_type_3_height(font) if hasattr(font, "matrix") else 1)
        box = self.placed(
            matrix, (0, rise - (1 - ASCENT) * height, advance, rise + ASCENT * height)
        )
        sign = math.copysign(1, size * scaling)
        quarters = math.atan2(sign * matrix[1], sign * matrix[0]) / (math.pi / 2)
        tracking = self._tracking * math.hypot(*matrix[:2])
        letter = Letter(text, box, self.string, str(font.fontname), round(quarters) % 4, tracking)
        unseen = self._invisible or abs(quarters - round(quarters)) > 0.125
        (self.printed.unseen if unseen else self.printed.letters).append(letter)
        if len(self.printed.letters) + len(self.printed.unseen) > MAX_PAGE_LETTERS:
            raise self._over(Message("{limit:,} letters", limit=MAX_PAGE_LETTERS))
        return advance

    def paint_path(self, state: Any, stroke: bool, fill: bool, _: bool, path: Any) -> None:
        printed = self.printed
        for points, curves in self._subpaths(path):
            xs, ys = zip(*points, strict=True)
            box = Box(min(xs), min(ys), max(xs), max(ys))
            if stroke and state.scolor not in _WHITE:
                for a, b in pairwise(points):
                    side = Box(*map(min, a, b), *map(max, a, b))
                    if _is_rule(side, 1.5):
                        printed.rules.append(side)
                    elif not curves and max(side.width, side.height) > 20:
                        printed.slants.append((side, (a[0] < b[0]) == (a[1] < b[1])))
            if not fill:
                continue
            if curves:
                printed.outlines += 1
            elif state.ncolor in _WHITE and state.ncs.name != "Separation":
                if len(points) <= 6 and len(path) <= 6:
                    printed.patches.append((box, self.string))
            # The edges of shading would pass for a table's rules.
            elif _is_rule(box, _MAX_RULE_WIDTH):
                printed.rules.append(box)
        if len(printed.rules) + len(printed.slants) + len(printed.patches) > MAX_PAGE_RULES:
            raise self._over(Message("{limit:,} drawn lines", limit=MAX_PAGE_RULES))

    def render_image(self, name: str, stream: Any) -> None:
        width, height = (
            resolve1(stream.get_any(it, 0)) for it in (("W", "Width"), ("H", "Height"))
        )
        clear = stream.get_any(("SMask", "Mask", "ImageMask", "IM"))
        box = self.placed(self.ctm, (0, 0, 1, 1))
        if _is_rule(box, 1.5):  # Some printers draw each rule as a picture.
            self.printed.rules.append(box)
        else:
            self.printed.pictures.append(Picture(box, width * height, 0 if clear else self.string))

    def _subpaths(self, path: Any) -> Iterator[tuple[list[tuple[float, float]], bool]]:
        assert self.ctm is not None
        for part in re.finditer("m[^m]+", "".join(step[0] for step in path)):
            steps = path[part.start() : part.end()]
            ends = (apply_matrix_pt(self.ctm, (it if it[1:] else steps[0])[-2:]) for it in steps)
            yield [(x, self._top - y) for x, y in ends], bool(re.search("[cvy]", part[0]))

    def _over(self, limit: str) -> InputFileError:
        return InputFileError(
            Message("{where} has more than the limit of {limit}.", where=self.where, limit=limit)
        )


def _is_rule(box: Box, thickness: float) -> bool:
    return min(box.width, box.height) <= thickness and max(box.width, box.height) >= 1


def _type_3_height(font: Any) -> float:
    height = abs((font.bbox[3] - font.bbox[1]) * font.matrix[3])
    return float(height if height and not 0.5 < height < 2 else 1)
