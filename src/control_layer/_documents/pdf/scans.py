"""Reads a page from its image, and draws it for the person who checks what was read."""

import math
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from itertools import groupby
from statistics import median
from typing import Literal

from PIL import Image, ImageOps

from control_layer._core.errors import NotFoundError
from control_layer._documents.pdf import draw, images, limits, tesseract
from control_layer._documents.pdf.columns import page_lines
from control_layer._documents.pdf.ruled_tables import tables_of
from control_layer._documents.pdf.shapes import Box, Line, Word
from control_layer._documents.pdf.tesseract import Found, NotRead
from control_layer._language.messages import Message

Layers = Literal["all", "shapes", "pictures"]
"""What is drawn: everything, all but the text, or only the pictures."""

A4 = Box(0, 0, 595, 842)
MIN_WORDS = 3
"""Fewer in a picture are a logo, a seal or a watermark."""

_POINTS = 0.25  # In a pixel, at the size that pages are drawn
_MIN_INK = 300  # Pixels: about two letters
_SURE = 70  # Of Tesseract's 100
_SURE_ORIENTATION = 3
_BORDER = 20
_SHOWN_PIXELS = 1800
_LATIN, _CYRILLIC = "ABCEHKMOPTXaceopxy", "АВСЕНКМОРТХасеорху"


class Scanner:
    """Recognises the pages of one file, within the limits on their number and time."""

    def __init__(self, data: bytes) -> None:
        self._data, self._pages, self._seconds = data, 0, 0.0

    def read(self, number: int, layers: Layers) -> tuple[list[Line], int] | None:
        """Its lines, and how many of the words are sure. None for a blank or a watermark."""
        if self._pages >= limits.MAX_SCANNED_PAGES:
            raise NotRead(f"only {limits.MAX_SCANNED_PAGES} pages of a file are recognised")
        start = time.monotonic()
        deadline = start + min(limits.MAX_PAGE_SECONDS, limits.MAX_FILE_SECONDS - self._seconds)
        try:
            image = images.evenly_lit(_drawn(self._data, number, layers, deadline))
            if images.inked_pixels(image, 245) < _MIN_INK:
                return None
            if faint := images.inked_pixels(image) < _MIN_INK:
                image = ImageOps.autocontrast(image)
            tesseract.require_tesseract(deadline)
            self._pages += 1
            image = images.rotated(image, images.tilt(image))
            lines, sure = _lines(image.rotate(-_turn(image, deadline), expand=True), deadline)
            return None if faint and sure < MIN_WORDS else (lines, sure)
        finally:
            self._seconds += time.monotonic() - start


def page_png(data: bytes, number: int) -> bytes:
    """A page of a PDF or a picture, counted from 1. Upright, if Tesseract is there to tell."""
    deadline = time.monotonic() + limits.MAX_PAGE_SECONDS
    try:
        image = _drawn(data, number, "all", deadline)
    except NotRead:
        raise NotFoundError(
            Message("The file has no page {number} that can be drawn.", number=number)
        ) from None
    lit = images.evenly_lit(image)
    angle, turn = images.tilt(lit), 0
    with suppress(NotRead):
        turn = _turn(images.rotated(lit, angle), deadline)
    image.thumbnail((_SHOWN_PIXELS, _SHOWN_PIXELS))
    image = images.rotated(image, angle).rotate(-turn, expand=True)
    image.save(file := BytesIO(), "PNG", compress_level=3)
    return file.getvalue()


def _drawn(data: bytes, number: int, layers: Layers, deadline: float) -> Image.Image:
    command = [sys.executable, "-P", draw.__file__, str(number), layers]
    if number < 1 or not (output := tesseract.run(command, data, deadline)):
        raise NotRead("its picture is damaged or too large")
    return Image.open(BytesIO(output), formats=["PPM"])


def _turn(image: Image.Image, deadline: float) -> int:
    turn, confidence = tesseract.orientation(image, deadline)
    if confidence >= _SURE_ORIENTATION:
        return turn
    # With few letters, or only capitals, it is a guess. So read a piece each way.
    piece, turns = _densest(image, 800), (0, 90, 180, 270)
    found = tesseract.recognise([piece.rotate(-it, expand=True) for it in turns], deadline)
    scores = [0] * len(turns)
    for word in filter(_is_sure, found):
        # Tesseract reads a line that runs downwards too.
        scores[word.image] += len(word.text) * (word.box.width > word.box.height)
    return turns[scores.index(max(scores))]


def _densest(image: Image.Image, side: int) -> Image.Image:
    step = side // 4
    corners = ((x, y) for x in range(0, image.width, step) for y in range(0, image.height, step))
    pieces = (
        image.crop((x, y, min(x + side, image.width), min(y + side, image.height)))
        for x, y in corners
    )
    # Grey pixels are the edges of letters. A desk or a shadow around the page is black.
    return max(pieces, key=lambda piece: sum(piece.histogram()[90:190]))


def _lines(image: Image.Image, deadline: float) -> tuple[list[Line], int]:
    """Each cell of a ruled table is read alone: its lines need not be level with its row's."""
    rules = [_scaled(it, _POINTS) for it in images.strokes(image)]
    tables = tables_of(rules)
    pieces, origins = [image], [(0, 0)]
    for cell in (_scaled(cell, 1 / _POINTS) for cells in tables for cell in cells):
        left, top, right, bottom = map(round, cell)
        piece = _without_rules(image.crop((left, top, right, bottom)))
        if images.inked_pixels(piece) >= _MIN_INK / 10:
            framed = Image.new("L", (piece.width + 2 * _BORDER, piece.height + 2 * _BORDER), 255)
            framed.paste(piece, (_BORDER, _BORDER))
            pieces.append(framed)
            origins.append((left - _BORDER, top - _BORDER))
        image.paste(255, (left, top, right, bottom))
    for cell in (_scaled(cell, 1 / _POINTS) for cells in tables for cell in cells):
        left, top, right, bottom = map(round, cell)
        image.paste(255, (left - 8, top - 8, right + 8, bottom + 8))
    found = tesseract.recognise(pieces, deadline)
    # Russian is tried first, and would turn an English page's NRC into МВС.
    if _is_english(found):
        found = tesseract.recognise(pieces, deadline, "eng")
    found = [it for it in found if not _is_dust(it, pieces[it.image])]
    page = _scaled(Box(0, 0, *image.size), _POINTS)
    lines = page_lines(list(_words(found, origins)), tables, rules, page)
    return lines, sum(map(_is_sure, found))


def _without_rules(cell: Image.Image) -> Image.Image:
    """Whitens what is left of the rules at its edges."""
    for _ in range(2):
        shares = images.ink(cell, 215).resize((1, cell.height), Image.Resampling.BOX).tobytes()
        for y, share in enumerate(shares):
            edge = min(y, cell.height - 1 - y)
            if edge < 4 or (edge < 14 and share > 190):
                cell.paste(255, (0, max(y - 1, 0), cell.width, y + 2))
        cell = cell.transpose(Image.Transpose.TRANSPOSE)
    return cell


def _words(found: list[Found], origins: list[tuple[int, int]]) -> Iterator[Word]:
    if not found:
        return
    heights = sorted(it.box.height for it in found)
    size = 1.15 * heights[math.floor(0.75 * len(heights))]
    text = "".join(it.text for it in found)
    russian = len(re.findall("[а-яё]", text, re.I)) > len(re.findall("[a-z]", text, re.I))
    for _, group in groupby(found, lambda it: it.line):
        line = list(group)
        x, y = origins[line[0].image]
        middle = y + median(it.box.centre[1] for it in line)
        for it in line:
            box = Box(x + it.box.left, middle - size / 2, x + it.box.right, middle + size / 2)
            box = _scaled(box, _POINTS)
            # A bar at a word's edge is a trace of a rule.
            text = _in_one_script(it.text.strip("|") or it.text, russian)
            yield Word(text, box, box.centre, recognised=True)


def _is_dust(word: Found, image: Image.Image) -> bool:
    dark = images.inked_pixels(image.crop(word.box), 170)
    doubtful = word.confidence < _SURE, not any(map(str.isalnum, word.text))
    return (dark < 15 and any(doubtful)) or (dark < 50 and all(doubtful))


def _is_english(found: list[Found]) -> bool:
    long = [it.text for it in found if _is_sure(it) and re.search(r"[^\W\d_]{5}", it.text)]
    return len(long) > 20 * sum(bool(re.search("[а-яё]{5}", it, re.I)) for it in long)


def _in_one_script(word: str, russian: bool) -> str:
    """`OOO` and `ООО` look the same, so such a word takes the script of its page."""
    foreign, native = (_LATIN, _CYRILLIC) if russian else (_CYRILLIC, _LATIN)
    if russian and re.fullmatch("N[eo°º]", word):
        return "№"
    changed = word.translate(str.maketrans(foreign, native))
    return word if re.search("[A-Za-z]" if russian else "[А-яЁё]", changed) else changed


def _is_sure(word: Found) -> bool:
    return word.confidence >= _SURE and sum(map(str.isalnum, word.text)) >= 3


def _scaled(box: Box, factor: float) -> Box:
    return Box(*(side * factor for side in box))
