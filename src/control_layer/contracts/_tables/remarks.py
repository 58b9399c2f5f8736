"""What a table says beside its figures: a scale, a period, a discount, or that a service is off."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message
from control_layer.contracts._tables.entries import Entry, Service
from control_layer.contracts._tables.headings import shown, words_of
from control_layer.contracts._text.words import fold

_MONEY = r"(?:руб|р\.|р\b|₽|долл|евро|тенге|сум\b|у\. ?е|usd|eur|rub|gbp|[$€£])"
# «500 тыс. руб.» and «сто тысяч рублей» are sums, and no scale.
_SCALE = re.compile(
    r"\bв (?:тысячах|миллионах|копейках|центах)|\bin (?:thousands|millions|pence|cents|'?000)"
    rf"|(?:(?<!\d)(?<!\d )|(?<=\b20\d\d ))\b(?:тыс|млн|т)(?:\.|\b) ?{_MONEY}"
    rf"|(?:^|[,(:;-]) ?(?:тысяч[и]?|миллион(?:ов|ы)) {_MONEY}"
    r"|(?:\bв |[,(] ?)(?:тыс|млн)\.?(?:[);]|$)"
    rf"|{_MONEY}\.?,? ?['’]?000s?\b|\( ?['’]?000s? ?\)|\b(?:k|тыс)(?:rub|usd|eur|gbp|руб)"
    r"|\b(?:thousands|millions) of (?:us )?(?:dollars|pounds|euros?|ro?ubles|usd|eur|rub|gbp)"
    rf"|{_MONEY},? (?:thousands?|millions?)\b|\((?:thousands|millions)\)"
    rf"|(?<!\d)(?<!\d )\b(?:thousand|million) {_MONEY}|(?<![\w ])[ ]?[xх×] ?1 ?000\b"
)
_PERIOD = re.compile(
    r"\b(?:цены|тарифы|суммы|стоимость|prices|rates|amounts|fees)"
    r"(?: (?:услуг|указан[аы]|приведен[аы]|даны|are|shown|given|quoted))*"
    r" (?:(?:за|в|per) (?:год|квартал|полугодие|12 мес|year|annum|quarter)|annual|годовые)"
)
_ENDED = r"отключен[аоы]?|расторгнут[аы]?|прекращен[аоы]?|terminated|disconnected|cancell?ed|ceased"
_OFF = re.compile(
    rf"{_ENDED}|откл|(?:выключен|закрыт|удален|аннулирован|отменен)[аоы]?|архив\w*|в архиве"
    r"|не ?(?:актив|действ|оказыва)\w*|нет|inactive|closed|expired|disabled|off|no|false"
)
_ON = re.compile(
    r"актив(?:ен|на|но|ный|ная)|действу\w+|(?:подключен|включен|подписан)[аоы]?|вкл|работает"
    r"|оказывается|предоставляется|в работе|в эксплуатации|да|active|live|in service|connected"
    r"|enabled|on|yes|true|"
)
_STOPPED = rf"(?:{_ENDED}|приостановлен[аоы]?|suspended|не (?:тарифицир|выставл|начисл)\w+)\b"
_DISCOUNT = (
    r"(?<!без )(?<!учетом )\b(?:скидк[аиуе]|discount)\b[^\d;.]{0,30}"
    r"\d[\d ,.]{0,12}(?:%|руб)(?![^;]{0,40}учтен)"
)
_DAY = r"(\d\d\.\d\d\.\d\d|\d{4}-\d\d-)"
# What may change a row's charge, by the field that lets it pass. Each is sought in a cell that no
# field reads, written as its column's title, a tab and its text.
_ASIDES = {
    "status": r"(удален|отключен|расторг|приостанов|архив|недейств|delet|terminat|cancel|suspend)"
    rf".*\t(да|yes|true|истина|[1+✓])$|\t((?!быть )\w+ )?{_STOPPED}|[(,;–—-] ?{_STOPPED}",
    "discount": r"(коэф|наценк|надбавк|множител|^скидк|markup|multiplier|^discount)"
    rf".*\t(?![01]([.,]0+)?$)\d|{_DISCOUNT}|\tбесплатно (до|по)\b|мес\w*\.? бесплатно",
    "ends_on": rf"^(?!.*оплат.*\t).*(период|срок|оконч|расторж|отключ|period|\bterm|expir|\bend)"
    rf".*\t.*{_DAY}|\t(действует |только )?(до|по|until) {_DAY}",
    "starts_on": rf"(начал|подключ|ввод|запуск|start).*\t{_DAY}|\t(\w+ )?(с|from) {_DAY}",
    "vat_rate": r"\t.*(ндс не облага|не облага\w+ ндс|ндс (0|5|7|10) ?%|vat[ -]exempt)",
}
_OFF_SECTION = re.compile(
    r"(раздел \w+ |\d+ )?((отключ|прекращ|приостановл)енные|расторгнутые|архив(ные|$)"
    r"|не ?(действующие|активные)|(terminated|cancell?ed|inactive) (services|contracts))"
)
_OTHER_PRICES = {
    _DISCOUNT: Message("gives a discount. Write each price after it"),
    r"\bу\. ?е\b|условных единиц": Message("gives prices in у.е. Name their currency"),
}


def refuse_a_scale(entries: list[Entry], served: Collection[int], name: str) -> None:
    """`served` are the lines of services, whose names may have any words."""
    layout = entries[0].layout
    lines = [*layout.around, *(it for it in map(shown, entries[0].record) if "currency" in it)]
    lines += [shown(layout.titles.get("amount", ""))]
    for entry in entries:
        if entry.line in served:
            lines += (entry.texts.get(it, "") for it in ("currency", "unit"))
        else:
            lines += entry.filled
    for line in dict.fromkeys(lines):
        if _SCALE.search(fold(line.replace('"', ""))):
            raise InputFileError(
                Message(
                    "{name}: «{line}» gives the figures in thousands or another scale. Write each "
                    "price in full, and remove those words.",
                    name=name,
                    line=line.strip(";, ")[:80],
                )
            )


def refuse_a_period(notes: Iterable[str], name: str) -> None:
    """For a table with monthly rows."""
    for line in notes:
        if _PERIOD.search(fold(line)):
            raise InputFileError(
                Message(
                    "{name}: «{line}» gives prices for more than a month, and rows are billed "
                    "monthly. Give each price for the period in which it is billed.",
                    name=name,
                    line=line.strip(";, ")[:80],
                )
            )


def refuse_other_prices(lines: Iterable[str], name: str) -> None:
    for line in lines:
        for words, why in _OTHER_PRICES.items():
            if re.search(words, fold(line)):
                raise InputFileError(
                    Message(
                        "{name}: «{line}» {why}, and remove those words.",
                        name=name,
                        line=line.strip(";, ")[:80],
                        why=why,
                    )
                )


def refuse_a_section_that_is_off(entries: list[Entry]) -> None:
    for entry in entries[:-1]:
        if _OFF_SECTION.match(words_of(title := " ".join(entry.filled))) and not entry.is_priced:
            raise InputFileError(
                Message(
                    "{where}: the rows under «{title}» may not be billed. Remove them, or say "
                    "which are in a column «Статус».",
                    where=entry.where,
                    title=title[:40],
                )
            )


def switched_off(entries: list[Entry], services: list[Service]) -> set[int]:
    """The lines of the services that are not billed. `entries` are those of one contract."""
    served, off, above = {entry.line for entry, _ in services}, set(), ""
    ended = ""
    for entry in entries:
        status = entry.texts.get("status", "")
        words = words_of(status) or status.strip("+✓")
        if _OFF.fullmatch(words):
            off.add(entry.line)
            above = status
        elif entry.line not in served:
            # A contract's own row speaks for those under it.
            if entry.is_a_total or not (entry.texts.get("contract") or entry.texts.get("number")):
                continue
        elif not _ON.fullmatch(words):
            raise InputFileError(
                Message(
                    "{where}: the status {status!r} does not say whether it is billed. Write "
                    "active (действует) or terminated (отключена), or ignore the column (--column "
                    "status=).",
                    where=entry.where,
                    status=status[:40],
                )
            )
        elif status:
            above = ""
        elif above:
            raise InputFileError(
                Message(
                    "{where}: it has no status, and is under one that is {above!r}. Give it its "
                    "own.",
                    where=entry.where,
                    above=above[:40],
                )
            )
        if entry.line in off:
            continue
        _refuse_an_aside(entry)
        title, last_day = entry.layout.titles.get("ends_on", ""), entry.texts.get("ends_on", "")
        if ended and not last_day and entry.line in served:
            raise InputFileError(
                Message(
                    "{where}: it has no last day, and is under one that ends on {ended}. Give it "
                    "its own.",
                    where=entry.where,
                    ended=ended[:40],
                )
            )
        if re.search(r"\d", last_day) and (entry.line not in served or "расторж" in title):
            ended = last_day
    return off & served


def _refuse_an_aside(entry: Entry) -> None:
    titles = entry.layout.titles
    named = [titles.get(it) for it in ("name", "contract", "number", "customer")]
    for title, text in entry.record.items():
        if text and (title in named or title not in titles.values()):
            for field in _fields_touched("" if title in named else title, text[:300]):
                if field not in entry.layout.options.columns:
                    raise InputFileError(
                        Message(
                            "{where}: '{title}' says {text!r}, which may change what is billed. "
                            "Remove the row, mend it or, to bill it as it stands, give --column "
                            "{field}={column}.",
                            where=entry.where,
                            title=shown(title),
                            text=text[:60],
                            field=field,
                            column=titles.get(field, ""),
                        )
                    )


@lru_cache(maxsize=1024)
def _fields_touched(title: str, text: str) -> list[str]:
    cell = f"{words_of(title[:200])}\t{' '.join(fold(text).split())}"
    return [field for field, it in _ASIDES.items() if re.search(it, cell)]
