"""Whether an ADD is the service that the quoted row or words list."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from control_layer.contracts._checks.judging.findings import (
    Fault,
    Finding,
    amount_faults,
    date_faults,
    wanted,
)
from control_layer.contracts._checks.reading.evidence import Evidence
from control_layer.contracts._checks.reading.statements import Statement
from control_layer.contracts._checks.reading.tables import Line
from control_layer.contracts._checks.reading.values import fields_of, is_a_size
from control_layer.contracts._checks.words import cues
from control_layer.contracts._checks.words.figures import Figure, read_figures
from control_layer.contracts._checks.words.money import CURRENCY
from control_layer.contracts._checks.words.quotes import skeleton
from control_layer.contracts._checks.words.services import (
    contradicts,
    name_features,
    name_kinds,
    name_subjects,
    names,
    stems,
)
from control_layer.contracts._checks.words.units import converted, unit_of, units_in
from control_layer.contracts._ops import BILLINGS, Op, money

_LINKS = stems("в на для и с к по до из за of the for to a an and with in услуга service")


def trace_addition(evidence: Evidence, op: Op, quoted: list[Statement], patch: bool) -> Finding:
    name = stems(cues.fold(op.fields["name"]))
    near = evidence.around(quoted)
    # A quote of one table row leads nowhere else; a wider one is searched for the name.
    overlap = {it: len(name & stems(it.text)) for it in near}
    most = max(overlap.values())
    anchors = [it for it in near if overlap[it] == most][:20]
    findings = [_from(evidence, op, anchor, patch) for anchor in anchors]
    return min(findings, key=lambda it: len(it.faults))


def _from(evidence: Evidence, op: Op, anchor: Statement, patch: bool) -> Finding:
    name, billing = op.fields["name"], op.fields["billing"]
    if line := anchor.sentence.line:
        sources = [anchor]
        faults = list(_of_line(op, line))
        stated = line.prices.get(op.fields["unit_price"]) or line.billing
    else:
        sources = _passage(evidence, anchor, name)
        faults = list(_of_prose(evidence, op, sources))
        stated = _billing_of_price(sources, op.fields["unit_price"])
    stated = stated or _billing_around(evidence, anchor, name)
    if stated and stated != billing:
        faults.append((f'the document bills this service as "{stated}"', "fields", "billing"))
    elif not stated and billing == "one_time" and _is_rented(name) and not evidence.document.once:
        message = "nothing in the document makes this a one-time charge; use UNRESOLVED if unsure"
        faults.append((message, "fields", "billing"))
    dated = next((it for it in sources if it.dates), anchor)
    faults += date_faults(evidence, op, dated, name, billing)
    if patch and evidence.rows and _changes_a_listed_row(evidence, op, anchor):
        faults.append(
            ("the quote adds no service; use UPDATE for a listed row, else UNRESOLVED", "op")
        )
    return Finding(faults, sources)


def _changes_a_listed_row(evidence: Evidence, op: Op, anchor: Statement) -> bool:
    """The words are of a listed row that the op would repeat, and none of them adds anything."""
    sentence = anchor.sentence
    around = [
        *evidence.document.of_clause[sentence.clause][:20],
        *evidence.document.leads(sentence),
    ]
    if any(it.actions & {"add", "replace"} or cues.PROVIDES.search(it.text) for it in around):
        return False
    listed = [row for group in evidence.targets[anchor].groups for row in group]
    if sentence.line:
        return any(skeleton(row.name) in map(skeleton, sentence.line.names) for row in listed)
    own = name_features(op.fields["name"])
    return any(
        name_subjects(op.fields["name"]) == name_subjects(row.name)
        and names(own, row.name)
        and not contradicts(own, row)
        and row.billing == op.fields["billing"]
        and (row.billing == "monthly" or (anchor.verbs and own <= name_features(row.name)))
        for row in listed
    )


def _of_line(op: Op, line: Line) -> Iterator[Fault]:
    name, unit = (skeleton(op.fields[it]).strip(".") for it in ("name", "unit"))
    listed = [skeleton(it).strip(".") for it in (*line.names, " ".join(line.names))]
    listed[:0] = [skeleton(it.rpartition(": «")[2]) for it in line.names]
    if name not in listed and (line.exact or name not in listed[-1]):
        yield f"the quoted row names «{line.names[0]}»; copy it exactly", "fields", "name"
    units = [skeleton(it).strip(".") for it in line.units]
    if units and line.exact and unit not in units:
        yield f"the quoted row gives «{line.units[0]}»; copy it exactly", "fields", "unit"
    for field, allowed in (
        ("quantity", line.quantities or {Decimal(1)}),
        ("unit_price", set(map(money, line.prices))),
    ):
        yield from _amount(op, field, allowed)


def _amount(op: Op, field: str, allowed: set[Decimal]) -> Iterator[Fault]:
    value = op.fields[field]
    if not allowed:
        yield "the quoted words give none; quote them, or use UNRESOLVED", "fields", field
    elif (money(value) if field == "unit_price" else value) not in allowed:
        yield wanted(field, allowed, value), "fields", field


def _passage(evidence: Evidence, anchor: Statement, name: str) -> list[Statement]:
    """The anchor, and what goes on about the same service."""
    own = name_kinds(name)
    passage = [anchor]
    for it in evidence.following(anchor):
        priced = any(known.prices for known in passage)
        other = it.subjects - own or (it.titles and skeleton(name) not in map(skeleton, it.titles))
        if other or it.sentence.line or it.sentence.is_total or (priced and it.subjects):
            break
        passage.append(it)
    if any(known.prices for known in passage):
        return passage
    # The price stands before the name, or after words about something else.
    return list(dict.fromkeys([*passage, *evidence.around([anchor])[:40]]))


def _of_prose(evidence: Evidence, op: Op, passage: Sequence[Statement]) -> Iterator[Fault]:
    if not _is_named(evidence, op.fields["name"], passage):
        yield "the quoted words do not name this service; copy its name exactly", "fields", "name"
    for statement in passage:
        yield from amount_faults(evidence, statement)
    text = " ".join(it.text for it in passage)
    unit = unit_of(op.fields["unit"])
    if unit and unit.dimension not in ("count", "months", *(it.dimension for it in units_in(text))):
        yield "the quoted words do not give this unit; copy theirs", "fields", "unit"
    yield from _amount(op, "quantity", _counts(op, passage))
    prices = _prices(op.fields["quantity"], passage)
    yield from _amount(
        op, "unit_price", prices or ({Decimal(0)} if cues.FREE.search(text) else set())
    )


def _is_named(evidence: Evidence, name: str, passage: Sequence[Statement]) -> bool:
    anchor = passage[0]
    known = stems(" ".join(dict.fromkeys(it.sentence.text for it in passage)))
    known |= stems(anchor.before.text) if anchor.before else set()
    for group in evidence.targets[anchor].groups:
        known |= stems(cues.fold(group[0].name))
    titles = [skeleton(it) for it in anchor.titles if not CURRENCY.search(it)]
    shortened = skeleton(name) not in titles and any(skeleton(name) in it for it in titles)
    own = stems(cues.fold(name)) - _LINKS
    invented = own - known
    sized = any(character.isdigit() for word in invented for character in word)
    return 2 * len(invented) <= len(own) and not (sized or shortened)


def _counts(op: Op, passage: Sequence[Statement]) -> set[Decimal]:
    unit = unit_of(op.fields["unit"])
    in_name = {it.value for it in read_figures(cues.fold(op.fields["name"]), english=False)}
    found = [
        (figure, count)
        for statement in passage
        for figure in statement.amounts
        if figure.kind == "plain" and not _is_price(statement, figure)
        if figure.value not in in_name or figure.unit in (None, unit)
        for count in converted(figure.value, figure.unit, unit)
    ]
    found = [it for it in found if not is_a_size(it[0], op.fields["name"])] or found
    counts = {count for _, count in found}
    by_the_unit = any(
        cues.UNIT_PRICE.search(it.sentence.text, max(0, price.start - 30), price.end + 20)
        for it in passage
        for price in it.amounts
        if price.value == op.fields["unit_price"]
    )
    # Otherwise a number may count something else, as in "monitoring of 3 servers".
    plain = any(by_the_unit or figure.unit for figure, _ in found)
    return counts if plain else counts | {Decimal(1)}


def _prices(count: Decimal, passage: Sequence[Statement]) -> set[Decimal]:
    figures = [it for s in passage for it in s.amounts if _is_price(s, it)]
    sums = {it.value for it in figures if it.role == "sum"}
    prices = {it.value for it in figures if it.role != "sum"}
    if len(prices) == 1 and not sums and not any(cues.UNIT_PRICE.search(it.text) for it in passage):
        sums = prices
    if count != 1:
        prices = prices - {money(price * count) for price in prices if price}
    shares = {it / count for it in sums if count}
    return set(map(money, prices)) | {it for it in shares if it == money(it)}


def _is_price(statement: Statement, figure: Figure) -> bool:
    return figure.kind in ("plain", "money") and fields_of(statement, figure) == ["unit_price"]


def _billing_of_price(passage: Sequence[Statement], price: Decimal) -> str | None:
    beside = (it.billing for statement in passage for it in statement.prices if it.value == price)
    stated = next((it for it in beside if it in BILLINGS), None)
    return stated or cues.billing_of(" ".join(it.text for it in passage))


def _is_rented(name: str) -> bool:
    """The name is of a service that runs on, with no word that may make a job of it."""
    features, known = name_features(name), name_kinds(name)
    plain = all(":" in it or "=" in it for it in features)
    return plain and bool(known) and known.isdisjoint(("kind:set-up", "kind:hands"))


def _billing_around(evidence: Evidence, anchor: Statement, name: str) -> str | None:
    """From the headings above, or a sentence on how every service is paid for."""
    for lead in evidence.document.leads(anchor.sentence):
        if stated := cues.billing_of(lead.text):
            return None if cues.INCLUDING.search(lead.text) else stated
    header = " ".join(anchor.sentence.clause.header)
    return cues.billing_of(header) or evidence.document.billing or cues.billing_of(cues.fold(name))
