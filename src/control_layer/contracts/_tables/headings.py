"""The Russian and English words by which a specification names its columns and its billing."""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate

from control_layer._documents.records import column_name
from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message, joined
from control_layer.contracts._tables.words import word

Wordings = Mapping[str, list[str]]

FEES = {"monthly_price": "monthly", "one_time_price": "one_time"}
"""Price columns whose titles give the billing, such as MRC and NRC."""
PRICES = ("unit_price", *FEES)

_PER_UNIT = (
    r"(unit ?(price|cost|rate)|(price|cost) per|(цена|стоимость|тариф) (за )?(ед|единиц\w*|1|шт))"
)
_PRICE = r"(price|rate|цена|тариф|расценка)(?! (total|итого|всего|plan))"
_FEE = r"(плата|платеж|платежи|оплата|цена|тариф|fees?|charges?|price|rate|rent)"
_NO_SUM = r"(?!.*\b(итого|всего|total|сумма|дата|date|срок|порядок|тип|вид|type)\b)"
_A_MONTH = r"(мес|месяц|ежемес\w*|абон\w*|month|monthly|mo|mrc)"
_ONCE = r"((едино)?разов\w+|единовременн\w+|one (time|off)|non ?recurring|nrc)"
_SETUP = r"(установ\w+|инсталляц\w+|подключени\w+|set ?up|install\w*|connection)"
_MONTHLY_FEE = (
    rf"{_NO_SUM}(абон\w* ?плата|абонентский платеж|ап|mrc"
    r"|(ежемесячн\w+|месячн\w+|monthly|recurring)"
    rf"( \w+)? {_FEE}|(плата|платеж|fee) (в|за|per) (мес|месяц|month)|ежемесячно|monthly)( .*)?"
)
_SUM = r"(сумма|стоимость|итого|всего|amount|(line |sub ?)?total|cost|extended( price)?)"

# For each field, the wordings from the surest down; the first that some column has is taken.
_WORDINGS = {
    "id": [r"(row )?id|ид|идентификатор"],
    "name": [
        r"(service |item |product )?name|(наименование|название)(?! (ед|валют))( .*)?",
        r"services?|услуг[аи]|вид (услуги?|работ)|номенклатура( .*)?"
        r"|(товары?|работы?)( работы?)?( и)? услуг[аи]",
        r"(service |item |product )?description( of services?)?|описание( .*)?",
        r"item|позиция|products?|товары?|продукт|ресурс|сервис|содержание( услуги)?",
    ],
    "quantity": [
        r"(quantity|qty|количество|кол во|колво|кол|к во)(?! (of )?(мес|month))( .*)?",
        r"(объем|volume)( .*)?|count|число|(number|no) of units",
    ],
    "months": [
        r"(количество|кол во|число|срок|период|term|(number|qty) of)( в)? (мес|month)\w*|months"
    ],
    "unit": [
        r"units?( of measure(ment)?)?|uom|ед( ?изм\w*)?|(единиц[аы]|ед ца)( изм\w*)?",
        r"единица измерения (условное|наименование).*",
    ],
    "one_time_price": [
        rf"{_NO_SUM}(({_PER_UNIT}|{_PRICE})( .*)? ({_ONCE}|{_SETUP})|nrc|разово|единовременно"
        rf"|({_ONCE}|{_SETUP})( \w+)? {_FEE}|({_FEE}|стоимость)( за)? {_SETUP})( .*)?",
    ],
    "monthly_price": [
        rf"{_PER_UNIT}( .*)? {_A_MONTH}( .*)?",
        rf"{_PRICE}( .*)? {_A_MONTH}( .*)?",
        _MONTHLY_FEE,
    ],
    "unit_price": [rf"{_PER_UNIT}( .*)?", rf"{_PRICE}( .*)?"],
    "amount": [
        rf"(общая |итоговая |ежемесячная |monthly |net |gross )?{_SUM}"
        r"(?! (ндс|налога|скидки|vat|tax|договора|долга|оплаты|задолженности)\b)( .*)?",
        rf"{_MONTHLY_FEE}|(price|цена|mrc) (total|итого|всего)( .*)?",
    ],
    "status": [
        r"(статус|состояние)( .*)?|(\w+ )?status|state|активна?|активность|действует|active",
        r"(выставлять|начислять|тарифицировать|тарифицируется|оплачивается)( .*)?|billable",
    ],
    "site": [r"site|location|площадка|цод|дата центр|адрес( площадки| оказания услуги?)?"],
    "starts_on": [
        r"starts on|(service |billing )?(start|commencement) date|first day|действует с"
        r"|(срок|период)( действия| оказания( услуги?)?)? (с|начало)"
        r"|(дата начала|начало)( (оказания|действия|начислений|тарификации))?( услуги?)?",
        r"дата (подключения|включения|активации|ввода( в эксплуатацию)?)"
        r"|(activation|install\w*) date",
    ],
    "ends_on": [
        r"ends on|end date|last day|дата окончания|действует до|последний день"
        r"|(срок|период)( действия| оказания( услуги?)?)? (по|до|окончание)"
        r"|дата окончания( оказания)? услуги?",
        r"дата (отключения|прекращения|расторжения)( услуги| договора)?|(termination|cease) date",
    ],
    "discount": [r"(discount|скидка)( .*)?"],
    "billing": [
        r"billing( \w+)?|(charge|payment) type|frequency|recurrence|периодичность( .*)?"
        r"|(тип|вид|порядок|период) (платежа|оплаты|начисления)",
        r"платеж|оплата|начисление|тарификация|период|type|тип",
    ],
}
_CUSTOMER = r"(заказчик|клиент|контрагент|абонент|покупател[ья])а?"
REGISTER_WORDINGS = {
    "contract": [
        r"договор|контракт|(название|наименование|имя) (договора|контракта)"
        r"|(contract|agreement)( name)?"
    ],
    "number": [
        r"((номер|no|n) )?(и дата )?(договора|контракта)|(договор|контракт) (номер|no)"
        r"|(contract|agreement) (number|no|id|ref)",
        r"номер|number",
    ],
    "date": [
        r"дата (заключения |подписания )?(договора|контракта)|дата (заключения|подписания)"
        r"|(contract|agreement|signing) date|date signed|signed( on)?",
        r"дата|date",
    ],
    "customer": [
        rf"((наименование|название) )?{_CUSTOMER}|(customer|client|counterparty)( name)?",
        r"организация|компания|(наименование|название) (организации|компании)|company",
    ],
    "tax_id": [
        rf"инн( кпп)?( {_CUSTOMER})?|inn|((customer|client) )?(tax (id|number)|tin)"
        r"|vat (id|number|no)|бин|унп"
    ],
    "currency": [r"валюта( договора| цены| расчетов)?|currency"],
    "vat_rate": [r"ставка ндс|ндс ставка|налоговая ставка|vat rate"],
    "vat": [r"ндс|vat( basis)?|ндс в цене"],
}
"""A register's own columns. They are found first, so «Наименование клиента» is no service."""
_OF_ONE_CONTRACT = {
    name: REGISTER_WORDINGS[name][:1]
    for name in ("contract", "number", "customer", "currency", "vat_rate", "vat")
}
SPECIFICATION: Wordings = _OF_ONE_CONTRACT | _WORDINGS
REGISTER: Wordings = REGISTER_WORDINGS | _WORDINGS
_BILLINGS = {
    "monthly": r"ежемес\w*|помесячно|абон\w*|месяц|мес|monthly|month|mrc|(?<!non )recurring",
    "one_time": r"(едино|одно)?разов\w*|единовременн\w*|однократн\w*"
    r"|one ?(time|off)|once(?! (a|per))|nrc|non ?recurring",
    "quarterly": r"ежекварт\w*|поквартально|квартал|quarterly|quarter",
    "yearly": r"ежегодн\w*|годов\w+|год|yearly|annual(ly)?|year|annum",
    "usage": r"по факту|фактическ\w+|по потреблению|почасов\w+|usage|metered|hourly",
}
_OF_A_YEAR = re.compile(
    r"\b(в|за|руб|per|a) (год|квартал|year|annum|quarter)\b|годов|annual|yearly"
)
_OTHER_SCALE = re.compile(r"\b(тыс|млн|т р\b|коп\b|копе|thousand|million|000|k ?(rub|usd|eur|gbp))")
_MONTHS = re.compile(r"\b(за|for|per) ([2-9]|[1-9]\d) (мес|month)|полугод")
_OTHER_PERIOD = re.compile(
    r"\b([2-9]|1\d) (мес|month|кварт|quarter|год|лет|year)|полугод|half|semi|\bbi|раза"
)


def field_named(title: str) -> str | None:
    words = words_of(title[:200])
    return next(
        (it for it, forms in REGISTER.items() if re.fullmatch("|".join(forms), words)), None
    )


def columns_of(
    titles: Sequence[str], name: str, wordings: Wordings, chosen: Mapping[str, str]
) -> dict[str, str]:
    """The column for each field that has one. Those `chosen` by a person come first."""
    columns: dict[str, str] = {}
    for field, title in chosen.items():
        if field not in wordings:
            raise InputFileError(
                Message(
                    "{field!r} is no field. These are: {known}.",
                    field=field[:40],
                    known=", ".join(wordings),
                )
            )
        if title:
            columns[field] = _titled(title, titles, name)
    if len(set(columns.values())) < len(columns):
        raise InputFileError(Message("{name}: one column is chosen for two fields.", name=name))
    for field in (it for it in wordings if it not in chosen):
        free = [it for it in titles if it not in columns.values()]
        fits = ([t for t in free if re.fullmatch(it, words_of(t[:200]))] for it in wordings[field])
        found = next(filter(None, fits), [])
        # Any one of these will do for a check.
        is_a_check = field in ("discount", "amount") or (
            wordings is SPECIFICATION and field in _OF_ONE_CONTRACT
        )
        if len(found) > 1 and not is_a_check:
            raise InputFileError(
                Message(
                    "{name}: both '{found}' and '{other}' could be the {what}. Remove one, or "
                    "choose it (--column {field}=TITLE).",
                    name=name,
                    found=shown(found[0]),
                    other=shown(found[1]),
                    what=word(field),
                    field=field,
                )
            )
        if found:
            columns[field] = found[0]
    return columns


def _titled(title: str, titles: Sequence[str], name: str) -> str:
    found = [it for it in titles if it == column_name(title)] or [
        it for it in titles if it and words_of(it) == words_of(title)
    ]
    if len(found) != 1:
        raise InputFileError(
            Message(
                "{name} has no one column '{title}'. It has {listed}.",
                name=name,
                title=title[:80],
                listed=_listed(titles),
            )
        )
    return found[0]


def require_columns(columns: Mapping[str, str], titles: Sequence[str], name: str) -> None:
    prices = [columns[it] for it in PRICES if it in columns]
    if missing := ["name"] * ("name" not in columns) + ["unit_price"] * (not prices):
        raise InputFileError(
            Message(
                "{name} has no column for the {missing} among {listed}. Title it Наименование or "
                "Цена, or choose it (--column {field}=TITLE).",
                name=name,
                missing=Message("name or the unit_price") if missing[1:] else word(missing[0]),
                listed=_listed(titles),
                field=missing[0],
            )
        )
    for title in prices:
        words = words_of(title)
        if _OTHER_SCALE.search(words) or _OF_A_YEAR.search(words) or _MONTHS.search(words):
            raise InputFileError(
                Message(
                    "{name}: '{title}' is in thousands, or for more than a month. Give each price "
                    "in full, for one month or one time.",
                    name=name,
                    title=shown(title),
                )
            )


def _listed(titles: Sequence[str]) -> Message:
    """As many as fit a sentence."""
    quoted = [Message("'{title}'", title=shown(it)[:200]) for it in titles if it]
    ends = accumulate(len(it) + 2 for it in quoted)
    return joined(it for it, end in zip(quoted, ends, strict=True) if end <= 600)


def shown(title: str) -> str:
    return title.replace("_", " ")


def billing_in(text: str) -> str | None:
    """The one kind of billing that the text names."""
    words = words_of(text)
    named = [kind for kind, pattern in _BILLINGS.items() if re.search(rf"\b({pattern})\b", words)]
    return named[0] if len(named) == 1 and not _OTHER_PERIOD.search(words) else None


def words_of(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold().replace("ё", "е")))
