"""The English and Russian words for numbers, in every case and gender."""

from decimal import Decimal
from functools import cache

_ENGLISH = """
0 zero; 1 one once single first; 2 two twice second both pair couple; 3 three third; 4 four fourth;
5 five fifth; 6 six sixth; 7 seven seventh; 8 eight eighth; 9 nine ninth; 10 ten tenth;
11 eleven eleventh; 12 twelve twelfth; 13 thirteen thirteenth; 14 fourteen fourteenth;
15 fifteen fifteenth; 16 sixteen sixteenth; 17 seventeen seventeenth; 18 eighteen eighteenth;
19 nineteen nineteenth; 20 twenty twentieth; 30 thirty thirtieth; 40 forty fortieth;
50 fifty fiftieth; 60 sixty sixtieth; 70 seventy seventieth; 80 eighty eightieth;
90 ninety ninetieth; 0.5 half
"""
# A word that ends in a sign takes that sign's endings.
_ENDINGS = {
    "+": "ь и ью ый ой ая ое ые ого ому ым ом ую ых ыми",
    "*": "ый ой ая ое ые ого ому ым ом ую ых ыми",
    "^": "ий ья ье ьи ьего ьему ьим ьем ьей ью ьих ьими",
    "=": "а ы и е у ей ой ью ам ами ах",
    "~": "а у ом е ы ов ам ами ах",
}
_RUSSIAN = """
0 ноль нуль нуля ноля нулю; 1 один одна одно одни одну одного одной одному одним одном одних перв*;
2 два две двух двум двумя двое двоих дважды оба обе обоих обеих пара пару пары втор*;
3 три трех трем тремя трое троих трижды трет^; 4 четыре четырех четырем четырьмя четверо четверых
четверт*; 5 пят+ пятеро пятерых; 6 шест+ шестеро шестерых; 7 семь семи семеро семерых седьм*;
8 восемь восемью восьм+; 9 девят+; 10 десят+; 11 одиннадцат+; 12 двенадцат+; 13 тринадцат+;
14 четырнадцат+; 15 пятнадцат+; 16 шестнадцат+; 17 семнадцат+; 18 восемнадцат+; 19 девятнадцат+;
20 двадцат+; 30 тридцат+; 40 сорок сорока сороков*; 50 пятьдесят пятьюдесятью пятидесят+;
60 шестьдесят шестьюдесятью шестидесят+; 70 семьдесят семьюдесятью семидесят+;
80 восемьдесят восемьюдесятью восьмидесят+; 90 девяносто девяноста девяност*; 100 сто ста сот*;
200 двести двухсот двумстам двумястами двухстах; 300 триста трехсот тремстам тремястами трехстах;
400 четыреста четырехсот четыремстам четырьмястами четырехстах;
500 пятьсот пятисот пятистам пятьюстами пятистах; 600 шестьсот шестисот шестистам шестьюстами
шестистах; 700 семьсот семисот семистам семьюстами семистах; 800 восемьсот восьмисот восьмистам
восемьюстами восьмистах; 900 девятьсот девятисот девятистам девятьюстами девятистах;
0.5 половин=; 1.5 полтора полторы полутора; 500000 полмиллиона
"""
_SCALES = """
10 десяток десятка десятков; 12 dozen дюжин дюжин=; 100 hundred hundredth сотня сотню сотен сотн=;
1000 thousand тыс тысяч тысяч=; 1000000 million mln млн миллион миллион~;
1000000000 billion bn млрд миллиард миллиард~; 1000000000000 trillion трлн триллион триллион~
"""


@cache
def numerals() -> dict[str, Decimal]:
    return _read(_ENGLISH) | _read(_RUSSIAN)


@cache
def scales() -> dict[str, Decimal]:
    """Words that multiply the number before them."""
    return _read(_SCALES)


def _read(table: str) -> dict[str, Decimal]:
    rows = (row.split() for row in table.split(";"))
    return {form: Decimal(value) for value, *words in rows for w in words for form in _forms(w)}


def _forms(word: str) -> list[str]:
    endings = _ENDINGS.get(word[-1])
    return [word[:-1] + ending for ending in endings.split()] if endings else [word]
