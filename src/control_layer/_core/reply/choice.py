"""Tells the answer from values that the prose only mentions, by where each one stands."""

import re
from enum import Enum, auto

from control_layer._core.patterns import lazy_regex
from control_layer._core.reply.candidates import Candidate
from control_layer._core.reply.errors import UnreadableReplyError
from control_layer._core.reply.values import same_value
from control_layer._language.messages import Message

NO_JSON = Message("The reply holds no JSON answer. Send one JSON value and nothing else.")
_TWO_ANSWERS = Message(
    "The reply holds more than one JSON answer. Decide on one and send only that."
)

_DRESSING = r"(?:[ \t*`~]|(?<=[`~])(?i:json)|</?\w{1,20}>)*+"
_STARTS_LINE = lazy_regex(rf"(?:\A|[\n}}]){_DRESSING}\Z")
_ENDS_LINE = lazy_regex(rf"{_DRESSING}[.;]?[ \t]*+(?:[\r\n]|\Z)")
_INTRODUCED = lazy_regex(rf"(?:[:=—–→]|->|\b(?:is|are)){_DRESSING}\Z")
_IN_SENTENCE = lazy_regex(r"[\w,] [`*]{0,2}\Z")
_SENTENCE_GOES_ON = lazy_regex(r"[`*]{0,2},? [a-zа-яё]")
_SOURCES = lazy_regex(
    r"\b(?:see|per|according|cf|sources?|references?|refs?|см|согласно|источник\w*|ссылк\w*)\b"
    r"[^\n:]{0,40}+:?[ \t]*+\Z",
    re.IGNORECASE,
)
_ALTERNATIVE = lazy_regex(
    r"\b(?:or|either|maybe|perhaps|possibly|(?:might|could|may|should) be|not"
    r"|actually|rather|instead|alternatively"
    r"|или|либо|возможно|может(?: быть)?|не|точнее|скорее)\b[ ,]*+\Z",
    re.IGNORECASE,
)
_OR = lazy_regex(r"\b(?:or|either|maybe|perhaps|или|либо|возможно)\b[ ,]*+\Z", re.IGNORECASE)
_EXAMPLE_WORDS = r"\b(?:example|for instance|e\.g\.|such as|like|например|пример\w*|вроде|вида)"
_EXAMPLE_BEFORE = lazy_regex(rf"{_EXAMPLE_WORDS}[ ,:`]*+\Z", re.IGNORECASE)
_ILLUSTRATION = lazy_regex(
    rf"{_EXAMPLE_WORDS}|\b(?:would|format|sample|template|бы\b|формат|образец|шаблон)",
    re.IGNORECASE,
)
_REFUSAL = lazy_regex(
    r"\b(?:I (?:can['’]?t|cannot|can not|won['’]t)|I(?:['’]m| am) (?:unable|not able)"
    r"|не (?:могу|смогу|буду)|невозможно)\b",
    re.IGNORECASE,
)
_NOTHING_FOUND = lazy_regex(
    r"\b(?:(?:could|did|do)(?: not|n['’]t) (?:find|see|determine|extract)|was unable|not found"
    r"|there (?:is|are|was|were) no|не (?:удалось|наш[её]л|нашла|смог|найден)\w*|нет)\b",
    re.IGNORECASE,
)
# "In JSON format" and «в формате JSON» introduce an answer, so they are not here.
_SAMPLE_WORDS = lazy_regex(
    r"\b(?:example|for instance|like (?:this|so)|would (?:be|look)|sample|template|the format"
    r"|(?:на)?пример|вида|формат|образец|шаблон|выглядела? бы)\b",
    re.IGNORECASE,
)
_NOT_THE_ANSWER = (
    r"(?:(?:the|an?|my|first|rough|initial|expected|required|output|response|answer"
    r"|перв\w+|мой|ожидаем\w+|нужн\w+|требуем\w+) ){0,3}"
    r"(?:format|template|example|sample|draft|формат|шаблон|пример|образец|черновик|набросок"
    r"|(?:чернов|предварительн)\w+)"
    r"(?: (?:\d+|is|output|response|answer|ответа?|вывода|вариант|такой)){0,2}"
)
_LABELLED_NOT_THE_ANSWER = lazy_regex(
    rf"(?:^|[.!?] )[ \t#*_>-]*+<?{_NOT_THE_ANSWER}[\s*_:>—–-]*+(?:[`~]++\w*+\s*+)?\Z",
    re.IGNORECASE | re.MULTILINE,
)


class _Role(Enum):
    ANSWER = auto()
    RIVAL = auto()  # too doubtful to return, too like an answer to overlook
    MENTION = auto()


def choose(candidates: list[Candidate], *, wants_array: bool) -> tuple[Candidate, bool]:
    """Give the one answer, and whether the reply repeats it."""
    roles = [(each, _role(each, wants_array)) for each in candidates]
    answers = [each for each, role in roles if role is _Role.ANSWER]
    if not answers:
        raise UnreadableReplyError(NO_JSON)
    answer = answers[0]
    like_citation = isinstance(answer.value, list) and not any(
        isinstance(item, str | dict | list) for item in answer.value
    )
    for each, role in roles:
        if role is _Role.MENTION or same_value(each.value, answer.value):
            continue
        if role is _Role.ANSWER or like_citation or not _could_be_citation(each.value):
            raise UnreadableReplyError(_TWO_ANSWERS)
    return answer, len(answers) > 1


def _role(candidate: Candidate, wants_array: bool) -> _Role:
    value, before = candidate.value, candidate.before
    starts_line = bool(_STARTS_LINE.search(before))
    ends_line = bool(_ENDS_LINE.match(candidate.after))
    introduced = bool(_INTRODUCED.search(before))
    alone = starts_line and ends_line
    if isinstance(value, list) and not wants_array and not _holds_object(value):
        return _Role.RIVAL if alone else _Role.MENTION
    if (_ALTERNATIVE if value else _OR).search(before):
        return _Role.RIVAL
    if not value and not alone:
        # "If nothing is found the list is []" explains; "Result: []" answers.
        if not (ends_line and before.rstrip(" `*").endswith(":")):
            return _Role.MENTION
    elif _could_be_citation(value) and not alone:
        if _SOURCES.search(before) and (len(value) == 1 or not introduced):
            return _Role.MENTION
        if not (introduced and ends_line):
            return _Role.MENTION if len(value) == 1 and not introduced else _Role.RIVAL
    if _REFUSAL.search(before) and (not alone or not value or _ILLUSTRATION.search(before)):
        return _Role.RIVAL
    if _is_sample_or_draft(candidate):
        return _Role.RIVAL
    if not alone and _EXAMPLE_BEFORE.search(before):
        return _Role.RIVAL
    if not introduced and _IN_SENTENCE.search(before) and _SENTENCE_GOES_ON.match(candidate.after):
        return _Role.RIVAL
    return _Role.ANSWER


def _is_sample_or_draft(candidate: Candidate) -> bool:
    before, after = candidate.before, candidate.after
    if _LABELLED_NOT_THE_ANSWER.search(before):
        return True
    gives_up = _REFUSAL.search(after) or any(map(_NOTHING_FOUND.search, (before, after)))
    return bool(candidate.value and gives_up and _SAMPLE_WORDS.search(before))


def _holds_object(value: object) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_holds_object, value)))


def _could_be_citation(value: object) -> bool:
    return (
        isinstance(value, list)
        and 0 < len(value) <= 8
        and all(type(item) is int and 0 <= item < 1000 for item in value)
    )
