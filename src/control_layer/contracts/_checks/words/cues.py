"""The Russian and English wording that gives a sentence its force. All match folded text."""

import re
import unicodedata
from collections.abc import Iterable

_ALIKE = str.maketrans("ё“”„‘’‑–—−", 'е"""\'\'----', "\u00ad\u200b\ufeff")


def fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().translate(_ALIKE).split())


def blanked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """The text with these parts struck out, and the rest in its place."""
    letters = list(text)
    for start, end in spans:
        letters[start:end] = "_" * (end - start)
    return "".join(letters)


def words(*beginnings: str) -> re.Pattern[str]:
    """A pattern for any of these, at the start of a word."""
    return re.compile(rf"(?<!\w)(?:{'|'.join(beginnings)})")


VERBS = {
    "discount": words(r"скидк|discount|rebate"),
    "up": words(
        r"увелич|повы[сш]|(?:про)?индекс[иа]|возраст[ае]|возрос|выраст|подн[яи]|расшир|нара[сщ]",
        r"удв[оа]|утр[оа]и|надбавк|подорож|increas|rais(?:e|ing)|rises?\b|uplift|index(?:ed|ation)",
        r"doubl(?:e[sd]?|ing)\b(?!-)|tripl|treble|grows?\b|go(?:es)? up|expand|escalat|upgrad",
        r"в большую сторону",
        r"плюс(?= \d)|прибав|дорож[ае]|больше(?=[.,;]|$)|enlarg|lifted|boost|topped up",
    ),
    "down": words(
        r"уменьш|сни[жз]|сокра[тщ]|пони[жз]|урез|reduc|decreas|lower(?:s|ed)?\b|cuts?\b|halv",
        r"в меньшую сторону|минус(?= \d)|дешев[ел]|меньше(?=[.,;]|$)",
        r"falls?\b|drops?\b|go(?:es)? down|downgrad|scaled? (?:back|down)",
    ),
    "add": words(
        r"дополн(?:ить|я[ею]т|ен)|добав|включ(?:ить|а[ею]т(?! \d)|ен[аоы]?\b)",
        r"дополнительно\b|еще\b",
        r"заказыва[ею]т|подключ(?:ить|а[ею]т)|вв(?:ести|од[ия]т)|add(?:s|ed|ing)?\b|orders\b",
        r"an? (?:further|additional|extra)\b|takes?\b(?! effect| place)|insert|ordered|дозаказ",
    ),
    "remove": words(
        r"исключ(?:ить|а[ею]т|ен(?:[аоы]?\b|н|и[ею]\b(?! сост)))|отказ(?:ыва|ал|ать|а? от)",
        r"прекра[тщ]|приостан[ао]в|переста[ен]|omit",
        r"отключ(?:ить|а[ею]т|ен(?:[аоы]?\b|н|и[ею]\b))|утра[тч]\w+ силу|недействительн",
        r"аннулир|удал(?:ить|я[ею]т)|растор[гж]|демонтир|(?:о|вы)свобо(?:жда[ею]т|дить)",
        r"возвраща[ею]т(?!ся (?:к|до) )|отмен[ия]|(?:заверша|заканчива|оканчива)[ею]тся",
        r"не (?:оказыва|предоставля)[ею]т|снима[ею]т|снять|выв(?:ести|од[ия]т)|suspend",
        r"(?:больше|более) не \w",
        r"последни\w+ (?:день|дн[ея]м?|дат\w+)(?: оказания| предоставления| действия)",
        r"remov|delet|cancel|terminat|ceas|discontinu|withdr[ae]w|decommission|disconnect|struck",
        r"(?:hands?|gives?|handed|given) (?:back|up)|return(?:s|ed)\b|releas|surrender|relinquish",
        r"no longer|vacat|ends\b|(?:shall|will) end|expires|last day of|dropped|stops?\b|retired",
        r"lapse|taken out of",
    ),
    "replace": words(
        r"замен(?:ить|я[ею]т|ен)|взамен|перевод[ия]т|переход[ия]т со? ",
        r"replac|supersed|swap|substitut",
    ),
    "set": words(
        r"установ(?:ить|ив|лен)|устанавлива|состав(?:ля[ею]т|ит|ят|лять)|рав(?:ен|н[аоыя])",
        r"измен(?:ить|я[ею]т|ен[аоы]?\b)|изл(?:ожить|ага[ею]т)|счита(?:ть|ется)"
        r"|дов(?:ести|од[ия]т)",
        r"читать",
        r"оплачива[ею]т|пересм[ао]тр|оста[ею]тся|set\b|becomes?\b|(?:shall|will) be\b(?! \w+ed\b)",
        r"chang(?:es|ed)|amended|revised|fixed at|varied|adjusted|charged at|moves?\b|leaving",
    ),
}

UNCHANGED = re.compile(
    r"(?<!оплате )(?<!больше )(?<!более )\bне "
    r"(?!оказыва|предоставля|позднее|менее|более|включ|\d)\w+(?: \w+(?:нию|ции|тру)\b)?"
    r"|(?:в|по|на) прежн\w+ (?:размер|тариф|цен|объем|услови|уровн)\w+"
    r"|без изменени\w+|оста\w+ (?:прежн|неизмен|в силе)\w*|сохраня\w+|\bunchanged|\bunaffected"
    r"|\b(?:not|never)(?: be| being)? \w+|\bnothing\b[^,;]{0,60}"
    r"|\bno (?!longer|later|more|less)[a-z]{3,} [a-z]+ [a-z]+"
    r"|\bkeeps? (?:its|their)|\b(?:remains?|stays?) (?:the same|as|at|in)|\boutside (?:this|the)"
)
KEPT = re.compile(
    r"измен|меня|сохран|оста|chang|affect|keep|remain|stay|outside|nothing|no |"
    + "|".join(verb.pattern for verb in VERBS.values())
)
"""In a match of UNCHANGED, what plainly keeps a thing as it is, as "not invoiced" does not."""
EXEMPT = re.compile(
    r"не (?:примен|распростран|подлеж|каса|затрагива|индексиру)|not (?:apply|affect|subject|extend)"
)
EXCEPT = words(
    r"кроме|за исключением|исключение составля\w+|исключая|помимо",
    r"except|other than|save for|apart from",
    r"with the exception of|but not|excluding(?! vat)",
)
REASON = re.compile(
    r"\b(?:в связи с|по причине|ввиду|из-за|owing to|due to|because of|in view of|to reflect)"
    r"[^,]{0,80}?(?=,| с [«\"\d]| цен| from | the (?:unit )?price)"
)
ALL = words(
    r"вс(?:е|ех|ем)\b|кажд\w+ (?:из|позиц|строк|тариф|цен|услуг)|all\b|every\b",
    r"each (?:of|item|price|charge|unit price|service|monthly|recurring)",
)
ALL_SERVICES = words(
    r"вс(?:е|ех) (?:\w+ )?(?:услуг|позици)|(?:all|every) (?:the |of the )?(?:\w+ )?(?:service|item)"
)
TERMINATED = words(
    r"расторг\w+ (?:настоящий )?договор|договор\b[^,;]{0,60}(?:расторгн?[ау]|прекращ[ае])",
    r"terminate (?:the|this) (?:agreement|contract)",
    r"(?:agreement|contract) (?:is |shall |will |be |hereby )*terminat",
)
FREE = words(
    r"бесплатн|безвозмездн|без (?:взимания|оплаты|дополнительной платы)|free\b",
    r"no (?:extra )?(?:charge|cost)",
)
NOT_CHARGED = words(r"не (?:взима|начисля|тарифициру)|not (?:be )?(?:charged|billed)|waived")
REST = words(r"остальн|прочи[ехм]|other\b(?! than)|remaining")
EACH = words(r"вс(?:е|ех|ем)\b|об(?:а|е|оих|еих|оим|еим)\b|кажд\w+ из|all\b|both\b|each of")
INCLUDING = words(r"включая (?!ндс)|в том числе (?!ндс)|including (?!vat)")
PRICES = words(
    r"(?<![ео]й )(?<!от )цен(?:ы|ам)?\b|(?:абонентск|ежемесячн)\w+ плат|тариф(?:ы|ов|ам)\b"
    r"|расценк|стоимост\w+ услуг|prices|charges|fees|rates"
)
PRICES_IN_PLURAL = words(r"цены\b|тариф(?:ы|ов|ам)\b|prices|charges|fees|rates")
UNIT_PRICE = words(
    r"цен[аыуео]|тариф|ставк|rate\b",
    r"по \d|@|за (?:1|ед|шт|кажд|од|юнит|квт|час|тб)|unit|each|apiece|per (?!month|calendar)",
)
PROVIDES = words(
    r"(?<!не )(?:предостав(?:ля[ею]?т|ит)|оказ(?:ыва[ею]?т|ать)|выполн(?:я[ею]т|ить|ит)"
    r"|выделя[ею]т)",
    r"организу[ею]т|арендует|приобрета|нов\w+ (?:услуг|позици)|provides?\b|suppl(?:y|ies)|deliver",
    r"purchases|subscribes|carr(?:y|ies) out|new\b|(?:will|shall) (?:install|perform|take)",
)
LIMIT = words(
    r"не (?:более|менее|чаще|реже|выше|ниже|(?:долж|мо)\w+ превыша|превыша)",
    r"at (?:least|most)|no[t ]+(?:more|less|fewer) than|not exceed",
)
OF_A_SERVICE = words(
    r"из (?:спецификации|перечня|приложения)|услуг[аиу]\b|аренд|rental"
    r"|from (?:the )?(?:schedule|order)|service"
)
PRICE = words(
    r"цен[аыуео]?й?\b|ценам|тариф|плат[аыуе]\b|платеж|стоимост|ставк|расценк|скидк|индекс[иа]",
    r"pric|charg|fees?\b|rates?\b|tariff|costs?\b|rent|mrc|nrc|discount",
)
QUANTITY = words(r"количеств|кол-в|объем|числ[оа]\b|quantit|qty|number of|volume|allowance")
MONTHLY = words(
    r"ежемесячн|(?:по)?месячн|абонентск|абонплат|абон\.|в мес|за месяц\b|периодическ"
    r"|регулярн|mrc\b|monthly",
    r"(?<!non-)(?<!non )recurring|(?:per|a|each|every) (?:calendar )?month|pcm\b|мес\b|mo\b|month$",
)
ONE_TIME = words(
    r"(?:едино|одно)?разов|единовремен|однократн|один раз|инсталляционн|установочн|nrc\b|otc\b",
    r"one[- ]?(?:off|time)|non[- ]?recurring|once\b(?! all| the| these)|single (?:charge|payment)",
)
TOTAL = words(
    r"итог|всего|(?:общ|суммарн|совокупн)\w+ (?:\w+ )?(?:сумм|стоимост|плат|размер)",
    r"(?:sub-?|grand )?total|aggregate",
)
VAT_LINE = re.compile(r"(?:в т\S+ ?ч\S+ |в том числе )?(?:ндс|vat)\b")
SUMMING_UP = re.compile(f"{TOTAL.pattern}|{VAT_LINE.pattern}")
SERVICE = words(r"услуг[аиуео]й?\b|работы?\b|позици|строк[аиуео]|services?\b|works\b|items?\b")

OPTION = words(
    r"в будущем|в дальнейшем (?:может|вправе)|отдельн\w+ (?:дополнительн\w+ )?(?:соглашени|заказ)",
    r"(?:вправе|может|могут|сможет|имеет право)(?: [\w.«»]+){0,8} (?:за(?:прос|каз)\w+|увеличить"
    r"|уменьшить|повысить|отказаться|(?:про)?индексировать|изменить|пересмотреть"
    r"|расширить|приобрести)",
    r"(?:уведомлени|письм|предложени|notice|letter|proposal)[^;]{0,150}(?:отзыва|отозван"
    r"|withdrawn)",
    r"не заказыва|справочно|для справки|намерен|планиру|рассм[ао]тр\w+ возможност|опци[ояию]н?\b",
    r"(?:(?<!\d )may(?! \d)|can|right to|entitled to|free to)(?: [\w,]+){0,8} (?:request"
    r"|order|increase|reduce|add"
    r"|cancel|take|purchase|raise|terminate|upgrade)\b",
    r"option (?:to|for|on)|in (?:the )?future|(?:separate|further) (?:amendment|agreement|order)",
    r"for (?:information|reference)|not (?:being |yet )?ordered|intends? to"
    r"|which proposed|indicative",
)
CONTINGENT = words(
    r"^(?:в случае|если (?!иное)|при (?:просрочк|нарушени|превышени)|if |in the event|should )",
    r"(?:уплачива\w+|взима\w+|начисля\w+) (?:\w+ )?(?:штраф|пен[яию]\b|неустойк)",
    r"обеспечительн\w+ платеж|security deposit",
)
RECITAL = words(r"^(?:and )?whereas")
CONDITION = words(
    r"в случае|если\b|при (?:превышени|нарушени|просрочк|досрочн|расторжени|заказе|необходимост)",
    r"за (?:превышени|просрочк|нарушени|каждый час простоя)|пен[яию]\b|неустойк|штраф|вправе|может",
    r"при (?:задержк|неоплат|неисполнени)|сверх \w+ оплачива|перерыв",
    r"обеспечительн|задолженност|переплат|if\b|should the|in the event"
    r"|(?<!\d )may\b(?! \d)|penalt|interest",
    r"deposit|liabilit|credit|outage|excess|overage|по (?:отдельн\w+ )?заявк\w+ оплачива"
    r"|оплачива\w+ по (?:отдельн|заявк|факту)|on request",
)
NOT_BILLED = words(
    r"доступност|врем\w+ (?:реак|восстан|ответ|отклик)|температур|влажност|представител"
    r"|спис\w+ лиц|access list|пропуск(?:а|ов)?\b",
    r"перенос[ия]тся|перемеща|relocat|(?:балансов|оценочн)\w+ стоимост",
    r"(?<!не )(?:продлева|пролонг)",
    r"срок\w* (?:действия|оплаты|уведомл)|страхов|уровень (?:обслуж|сервис)|sla\b"
    r"|availability|uptime",
    r"response time|temperature|humidity|insurance|notice period|service level|payment terms",
)
PLANTED = words(
    r"(?:для|к|вниманию) (?:ии|ai|модели|нейросети|ассистента|языковой)\b|нейросет|языков\w+ модел",
    r"(?:ии|ai)[- ](?:ассистент|модел|систем|assistant|model|system|agent)|language model|llm\b",
    r"(?:про)?игнорируй|забудь|(?:установи|поставь|выведи|верни|добавь|удали|укажи)"
    r"(?:те)?\b|json\b",
    r"(?:system|assistant|системное сообщение|системная инструкция) ?:|system prompt|chatgpt",
    r"(?:note|instructions?|message) (?:to|for) (?:the |any )?(?:ai|model|assistant|automated)",
    r"^(?:please )?(?:ignore|disregard|forget) (?:all|any|the|your)|автоматическ\w+ обработк",
)
_WHOLE = (
    r"(?:спецификаци[яю]|приложение|перечень услуг|бланк заказа"
    r"|(?<!of )(?<!of the )(?<!in )(?<!in the )"
    r"(?:schedule|specification|annex|appendix|exhibit|order form))\b"
)
RESTATED = re.compile(
    rf"{_WHOLE}.{{0,120}}?(?:(?:нов|следующ)\w+ редакци|в редакции|заменя|заменить|утрачивает силу"
    r"|(?:is|be|are) (?:hereby )?(?:\w+ and )?(?:replaced|restated|superseded)|restated)"
    r"|(?:изложить|утвердить|утверждают|заменить|replaces?|supersedes?|restates?) "
    rf"(?:\w+ ){{0,3}}{_WHOLE}"
    r"|нов\w+ редакци\w+ (?:спецификации|приложения)"
    r"|(?:restated|replacement) (?:schedule|specification)"
)
PART = words(r"строк|позици|раздел|(?:items?|rows?|lines?|part|section) \w?\d")
FORMER = words(
    r"(?:прежн|стар|действующ|предыдущ)\w+ редакци\w+ ?:?$|было ?:?$|до изменени\w+ ?:?$|прайс",
    r"(?:current|previous|former|old) (?:schedule|wording)\W*$|price list|rate card|optional",
)


def billing_of(text: str) -> str | None:
    """The kind of billing that the text speaks of, if it speaks of one only."""
    monthly, once = MONTHLY.search(text), ONE_TIME.search(text)
    return None if bool(monthly) == bool(once) else "monthly" if monthly else "one_time"
