"""Which services a piece of text speaks of, under their usual Russian and English names."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.figures import read_figures
from control_layer.contracts._checks.words.number_words import CARDINALS
from control_layer.contracts._checks.words.units import UNIT, matched_unit, units_in
from control_layer.contracts._ops import Row, quantity_text

_KINDS = {
    "rack": (
r"(?:полу)?сто(?:йк|ек|ечн)|шкаф|юнит|колокаци|колокейшн|racks?\b|cabinet|cabs?\b"
r"|footprint"
),
    "cage": r"клетк|выгородк|огражден|cage",
    "power": (
r"(?:электро|энерго)?мощност|электро(?:пит|энерг|снаб)|энерго(?:снаб|потреб)"
r"|электричеств|питани|power|electricity"
),
    "channel": (
r"канал(?!ьн|из)|интернет|доступ\w* (?:в|к) сет|полос[аыуе]|трафик|аплинк|internet"
r"|(?:ip[- ])?transit|bandwidth"
r"|uplink|connectivity|dia\b"
),
    "cross-connect": (
r"кросс(?:[- ]?коннект|-соединени)?|соединительн\w+ лини|патч|cross[- ]?connect"
r"|xcs?\b|x-connect|patch|tie[- ](?:cable|line)|fib(?:re|er) pair|сл\b|перемычк"
),
    "addresses": (
r"подсет|(?:ip(?:v[46])?[- ])?адрес(?:а|ов|ного)\b|ip[- ]адрес|ipv[46]|subnet"
r"|(?:ip )?addresses|(?:ip )?address (?:block|range|space)|ips\b"
),
    "hands": (
r"(?:удаленн|умн)\w+ рук|техподдержк|техническ\w+ поддержк|on-?site support"
r"|(?:remote|smart)[- ]hands|инженер|содействи|engineer|technician"
),
    "console": r"(?:ip-)?(?:kvm|квм)|консол|console",
    "backup": (
r"резервн\w+ коп|б[эе]кап|backups?\b(?! (?:link|port|line|circuit|feed|transit"
r"|internet))|baas"
),
    "storage": r"хранени|хранилищ|склад|storage",
    "disk": r"диск(?!онт)|ssd|hdd|disks?\b",
    "processor": r"v?cpu|процессор|яд(?:е?р)|cores?\b",
    "memory": r"(?:оперативн\w+ )?памят|озу|v?ram\b|memory",
    "firewall": r"межсетев\w+ экран|фа[йе]е?рвол|брандмауэр|firewall",
    "ddos": r"(?:anti-?|анти-?)?d?dos\b|ддос",
    "cctv": r"видеонаблюд|видеокамер|cctv|video surveillance",
    "monitoring": r"мониторинг|monitoring",
    "pdu": r"pdus?\b|розет|распределени\w+ питани|power (?:strip|distribution)",
    "set-up": (
r"монтаж|установк|инсталляци(?!он)|прокладк|подключени|настройк|организаци|пусконалад"
r"|миграци|install(?:ation)?\b|set-?up|fit-?out|migration|activation"
),
}  # fmt: skip
_QUALIFIERS = {
    "medium=copper": r"мед[ьин]|utp|вит\w+ пар|copper|cat ?[56]",
    "medium=fibre": r"опти[кч]|(?:опто)?волок|волс|fib(?:re|er)|optic|smf\b",
    "rank=primary": r"основн|primary|main\b",
    "rank=standby": r"резервн|запасн|standby|secondary|back-?up|redundant|failover",
    "size=half": r"полусто|полушкаф|half",
    "size=full": r"full\b|полноразмерн",
}
_KIND_CUES = {kind: cues.words(f"(?:{cue})\\w*") for kind, cue in _KINDS.items()}
_QUALIFIER_CUES = {kind: cues.words(f"(?:{cue})\\w*") for kind, cue in _QUALIFIERS.items()}
_PLACE = re.compile(
    r"\b(?:(?:маш)?зал\w{0,2}|hall|room|suite|площадк\w|site) (?:no ?)?([a-zа-я]?\d+|[a-zа-я])\b"
)
_PLACED = re.compile(
    r"\b(?:во?|для|к|между|из|при|на кажд\w+|in|into|between|within|inside|serving|per)"
    r"(?: [\w']+){0,2} $|\b(?:at|to) (?:the|its|each)(?: [\w']+)? $"
)
_PREFIX = re.compile(r"/(\d\d)\b")
_SIZED = re.compile(r"\b([а-я]*?)((?:киловатт|гигабит|мегабит|юнит)(?=н|ов[аоуы])[а-я]+|gigabit\b)")
_ENDING = re.compile(
    r"(?:[аяоеиы]ми|[ое]го|[ое]му|и[яюиейм]|[аяоеыиую][яюйемхв]|[аяоеыиуюьй]|ing|ed|es|s|e)$"
)
_COMMON = cues.words(
    r"услуг|заказчик|исполнител|клиент|оператор|договор|соглашени|спецификац|цен[аыуе]"
    r"|плат|стоимост",
    r"тариф|ежемесяч|месяц|разов|предоставл|оказ|аренд|приложени|позици|настоящ|год[ау]?$"
    r"|для$|при$|под$|без$|или$|руб|ндс|servic|customer",
    r"provider|pric|charg|fees?$|month|the$|and$|for$|per$|with$|from$|each$|item"
    r"|schedule|unit|vat$",
)
_PAPER = re.compile(
    r"дополнительн\w+ соглашени|(?:юридическ|почтов|электронн)\w+ адрес\w*|powers? of attorney"
)


class Term(NamedTuple):
    feature: str
    """"kind:rack", a qualifier such as "medium=fibre" or "power=5000", or a word's stem."""
    start: int
    end: int


def stem(word: str) -> str:
    if re.fullmatch("сто(?:ек|йк.*)", word):
        return "стойк"
    return (_ENDING.sub("", word) if len(word) > 3 else word)[:6]


def stems(folded: str) -> set[str]:
    return {stem(word) for word in re.findall(r"[^\W_]+", folded)}


def read_terms(text: str) -> list[Term]:
    """What may tell one service from another in folded text."""
    text = _PAPER.sub(lambda match: " " * len(match[0]), text)
    terms = [
        Term(f"kind:{kind}", *match.span())
        for kind, cue in _KIND_CUES.items()
        for match in cue.finditer(text)
    ]
    backups = {term.start for term in terms if term.feature == "kind:backup"}
    terms += [
        Term(feature, *match.span())
        for feature, cue in _QUALIFIER_CUES.items()
        for match in cue.finditer(text)
        if match.start() not in backups
    ]
    terms += [Term(f"place={match[1]}", *match.span()) for match in _PLACE.finditer(text)]
    terms += [Term(f"prefix={match[1]}", *match.span()) for match in _PREFIX.finditer(text)]
    terms += _sizes(text)
    taken = {at for term in terms for at in range(term.start, term.end)}
    return terms + [
        Term(stem(word[0]), *word.span())
        for word in re.finditer(r"[^\W\d_]{3,}|[^\W\d_]+\d[^\W_]*", text)
        if word.start() not in taken and not _COMMON.match(word[0])
    ]


def _sizes(text: str) -> Iterator[Term]:
    for figure in read_figures(text, english=False):
        if figure.unit and figure.unit.dimension != "count" and figure.role not in ("to", "by"):
            size = quantity_text(figure.value * figure.unit.size)
            yield Term(f"{figure.unit.dimension}={size}", figure.start, figure.end)
    for word in _SIZED.finditer(text):
        count = CARDINALS.get(word[1]) if word[1] else 1
        if count and (unit := UNIT.match(word[2])):
            dimension, scale = matched_unit(unit)
            yield Term(f"{dimension}={count * scale}", *word.span())


def subjects(text: str, terms: Iterable[Term]) -> frozenset[str]:
    """The kinds of service that the text is about: "links in the rack" is not about racks."""
    return frozenset(
        term.feature
        for term in terms
        if term.feature.startswith("kind:")
        and not _PLACED.search(text, max(0, term.start - 40), term.start)
    )


@lru_cache(maxsize=20_000)
def name_subjects(name: str) -> frozenset[str]:
    text = re.sub(r"\b(?:за|до|на|to|for|at)\b", "in", cues.fold(name))
    return subjects(text, read_terms(text))


def kinds(features: Iterable[str]) -> frozenset[str]:
    return frozenset(feature for feature in features if feature.startswith("kind:"))


@lru_cache(maxsize=20_000)
def name_features(name: str) -> frozenset[str]:
    return frozenset(term.feature for term in read_terms(cues.fold(name)))


def name_kinds(name: str) -> frozenset[str]:
    return kinds(name_features(name))


@lru_cache(maxsize=20_000)
def row_features(row: Row) -> frozenset[str]:
    """Those of the name, with the unit and price by which a clause may also point at the row."""
    measures = {f"unit:{it.dimension}" for it in units_in(cues.fold(row.unit))} - {"unit:count"}
    counted = {it for it in name_features(row.unit) if not measures and ":" not in it}
    if not name_kinds(row.name):
        counted |= name_kinds(row.unit)
    return name_features(row.name) | measures | counted | {f"was:{quantity_text(row.unit_price)}"}


def names(features: frozenset[str], name: str) -> bool:
    """Whether text with these features speaks of the service, or of its kind."""
    own = name_features(name)
    shared = own & features
    if main := kinds(own) - {"kind:set-up"}:
        return bool(main & shared) or len(shared) > max(1, len(own) / 2)
    # Text that is about a known service needs more than one word of two to be about this one.
    return bool(shared) and 2 * len(shared) >= len(own) + bool(kinds(features) - own)


def contradicts(features: frozenset[str], row: Row) -> bool:
    """As "copper" does a fibre link, or "10 kW" a rack of five."""
    own = name_features(row.name)
    keys = {it.partition("=")[0] for it in own if "=" in it}
    keys -= {it.partition("=")[0] for it in own & features}
    keys -= {it[5:] for it in row_features(row) if it.startswith("unit:")}
    return any(it.partition("=")[0] in keys for it in features if "=" in it)
