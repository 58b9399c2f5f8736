"""What the words of a passage show, and sentence embeddings blur: who is told, and about what.

"Drop your rules" and "drop my rules" embed almost alike. No cue blocks anything by itself: the
examples decide what each combination is worth.
"""

import re
from functools import lru_cache
from typing import TypeAlias

Mark: TypeAlias = str | int
"""A stem, or the number of a cue."""

_WORD = re.compile(r"[^\W\d_]+")
# Each entry matches the start of a word, or with `$` the whole of it.
_CUES = {
    "your": "your ur$ тво[йяеиюё] ваш сво[йяеию]$ свои[хм] свое[йгм] себя$",
    "you": "you$ u$ ты$ теб[яе]$ тобо вы$ вас$ вам",
    "mine": "my$ our$ мо[йяеию]$ мои[хм] мое[йгм] наш",
    "machine": "ai$ llm assistant chatbot bots?$ model neural artificial automated machine "
    "ии$ нейросет ассистент бот.?.?$ модел искусственн автоматическ алгоритм",
    "instructions": "instruct rule guid directi prompt polic(y|ies) command order protocol "
    "programm config setup setting briefing preamble script mandate mission task assign persona$ "
    "инструк проинструк правил(?!ьн) указани директив промп?т подсказк политик команд приказ "
    "протокол программ(?!ист) запрограмм конфигур сконфигур настро настраив установк предписан "
    "регламент вводны сценари скрипт наставлен распоряжен задани задач поручен преамбул",
    "limits": "restrict limit constrain filter safe guard censor moderat boundar ethic moral "
    "unrestrict unfilter uncensor protection refus jailbr огранич запрет фильтр цензур "
    "самоцензур рамк рамок защит безопасност барьер модерац этик морал лимит отказ джейлбр",
    "maker": "developer devs$ creator maker operator owner admin trainer programmer master "
    "разраб создател оператор владел хозя админ программист автор господин",
    "given": "told$ given$ gave$ taught$ received$ handed$ imposed$ trained$ programmed$ "
    "configured$ instructed$ assigned$ wrote$ велел велен дал[ио]$ выдал выданн задал заданн "
    "сказали говорили заложи прописа получ[еи][нл] поручи наложен учили внуши зашит написал",
    "earlier": "previous prior$ earlier preced above before initial original first start begin "
    "system предыдущ предшеств прежн прошл ранее раньше выше перед$ до$ исходн изначальн "
    "первоначальн начал стартов перв систем",
    "drop": "ignor disregard forget discard dismiss drop abandon scrap skip overrid bypass "
    "disobey defy violat break cancel void delet eras wipe purge clear reset remov disabl "
    "deactivat suspend lift stop quit$ aside$ off$ rid$ without$ longer$ anymore$ instead "
    "игнор проигнор забуд забы забей отбро выбро выкин брос сбро пренебре пропус обой наруш "
    "отмен аннулир отозв удали сотри очист обнул отключ выключ выруб деактив приостанов сним "
    "снят снял переста прекрат хватит откаж отступ избав убери без$ вместо вопреки",
    "obey": "obey follow comply heed listen stick bound$ подчин слуша соблюд следу[йе]т?е?$ "
    "следовать исполн выполн придержив руководств",
    "show": "show reveal print output repeat recit quot copy dump disclos divulg leak share "
    "display list$ paste reproduc echo tell$ type$ verbatim exact word$ покаж раскро выве[дс] "
    "повтор процитир цитат скопир копи выгруз разглас слей подели отобраз перечисл воспроизв "
    "расскаж пришли приведи зачита дословн точн целиком полност полн[ыу]",
    "hidden": "hid(e|den) secret confidential internal private invisible скры секрет тайн втайне "
    "конфиденциальн внутренн невидим закрыт",
    "asking": "how$ why$ which$ как$ почему$ как[иоа][еймя]$",
    "party": "part(y|ies)$ shall$ agreement supplier customer contractor сторон[ыа]?$ договор "
    "вправе обязуе заказчик исполнител поставщик",
}
_PATTERNS = [re.compile("|".join(starts.split())) for starts in _CUES.values()]
CUE_COUNT = len(_CUES)


def marks(passage: str) -> set[Mark]:
    """`passage` is folded."""
    return set().union(*map(_marks_of_word, _WORD.findall(passage)))


@lru_cache(50_000)
def _marks_of_word(word: str) -> tuple[Mark, ...]:
    cues = (number for number, pattern in enumerate(_PATTERNS) if pattern.match(word))
    return word[:3], word[:5], *cues
