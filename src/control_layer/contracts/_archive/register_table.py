"""Reads a register: one table with the rows of many contracts."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

from control_layer._core.errors import ConfigurationError
from control_layer._documents.text_files import InputFileError
from control_layer._language.messages import Message, joined
from control_layer.contracts._archive.identity import Identity, is_same_number
from control_layer.contracts._archive.parties import is_same
from control_layer.contracts._archive.search import name_key
from control_layer.contracts._archive.tax_ids import passes_as_inn, read_tax_id
from control_layer.contracts._archive.titles import cited_in
from control_layer.contracts._ops import MAX_OPS, Terms
from control_layer.contracts._reasons import label
from control_layer.contracts._storage.queries import contract_name
from control_layer.contracts._tables import importing
from control_layer.contracts._tables.choices import TableOptions
from control_layer.contracts._tables.entries import (
    NOTE,
    Entry,
    Service,
    is_a_section,
    numbers_the_columns,
    read_entries,
    refusal,
    refused_cell,
    services_in,
)
from control_layer.contracts._tables.headings import REGISTER, REGISTER_WORDINGS
from control_layer.contracts._tables.remarks import refuse_a_section_that_is_off, switched_off
from control_layer.contracts._tables.sheets import Findings
from control_layer.contracts._tables.sums import Charge
from control_layer.contracts._tables.vat import VatColumn, rate_in_words
from control_layer.contracts._tables.words import word
from control_layer.contracts._tables.writing import plain_csv
from control_layer.contracts._text.money import bases_in, currencies_in, may_be
from control_layer.contracts._text.words import fold
from control_layer.contracts._words import VAT_BASIS

MAX_ROWS, MAX_CONTRACTS = 50_000, 2_000

_MAX_CHARS = 500
_OF_SERVICES = re.compile(
    r"(?i)(?:раздел|section)\b.*|(?:\w\.\s*)?(?:[^\W\d]+[ -]){1,2}"
    r"(?:услуги|платежи|плата|работы|services|charges|fees)\W*"
)
_NOTHING = re.compile(r"(?i)[\s–—-]*|б/н|нет|n/a")
_SAME: dict[str, Callable[[str, str], bool]] = {"customer": is_same, "number": is_same_number}


@dataclass(frozen=True)
class Listed:
    """One contract of a register."""

    name: str
    where: str
    identity: Identity
    terms: Terms
    services: importing.Services
    lines: bytes
    """Its own part of the table, as CSV."""


@dataclass
class _Group:
    name: str
    entries: list[Entry] = field(default_factory=list)
    """Those that name the contract, and its services."""
    services: list[Service] = field(default_factory=list)
    off: set[int] = field(default_factory=set)
    """The lines of the services that are not billed."""


def read_register(
    data: bytes, filename: str, options: TableOptions, findings: Findings
) -> list[Listed]:
    """Every contract, or an `InputFileError` that names the first doubtful cell."""
    entries = read_entries(data, filename, REGISTER, MAX_ROWS, options, findings)
    if entries and not {"contract", "number"} & entries[0].texts.keys():
        raise InputFileError(
            Message(
                "{filename} has no column for the contract. Title one Договор or contract, or "
                "choose it (--column contract=TITLE).",
                filename=filename,
            )
        )
    refuse_a_section_that_is_off(entries)
    every = _groups(entries)
    if not (groups := [it for it in every if it.services]):
        raise InputFileError(
            Message("{filename} lists no services under its header.", filename=filename)
        )
    if len(groups) > MAX_CONTRACTS:
        raise InputFileError(
            Message(
                "{filename} has more than the limit of {limit:,} contracts.",
                filename=filename,
                limit=MAX_CONTRACTS,
            )
        )
    proven = importing.marks_in([it for group in groups for it in group.services])
    vat = VatColumn([it for group in groups for it in group.entries])
    charges = [importing.charges_of(it.services, proven) for it in groups]
    listed = [_listed(it, own, vat) for it, own in zip(groups, charges, strict=True)]
    off = {line for it in every for line in it.off}
    importing.account_for(entries, [*chain(*charges)], off, proven, filename, findings)
    if all(it.services.vat_rate for it in listed):
        return listed
    rate = rate_in_words(entries, filename, of_many=bool(every[1:]))
    return [
        replace(it, services=it.services._replace(vat_rate=it.services.vat_rate or rate))
        for it in listed
    ]


def _groups(entries: list[Entry]) -> list[_Group]:
    groups: dict[str, _Group] = {}
    for name, run in _runs(entries):
        group = groups.setdefault(name_key(name) or name, _Group(name))
        if group.name != name:
            raise InputFileError(
                Message(
                    "{where}: «{name}» is written «{other}» above. Write it in one way.",
                    where=run[0].where,
                    name=name,
                    other=group.name,
                )
            )
        services = list(services_in([_without_details(it) for it in run]))
        served = {entry.where for entry, _ in services}
        group.off |= switched_off(run, services)
        group.services += (it for it in services if it[0].line not in group.off)
        group.entries += (it for it in run if it.where in served or _name_in(it) == name)
    for group in groups.values():
        if len(group.services) > MAX_OPS or not (group.services or group.off):
            raise InputFileError(
                Message(
                    "{where}: «{name}» has {count:,} services, and a contract takes 1 to "
                    "{limit:,}.",
                    where=group.entries[0].where,
                    name=group.name,
                    count=len(group.services),
                    limit=MAX_OPS,
                )
            )
    return list(groups.values())


def _runs(entries: list[Entry]) -> Iterator[tuple[str, list[Entry]]]:
    """The rows that stand together under one contract. A blank cell means the one above."""
    last = max((at for at, it in enumerate(entries) if it.is_priced), default=-1)
    name, run, sections = "", list[Entry](), list[Entry]()
    is_open = after_total = False
    for at, entry in enumerate(entries):
        own, is_service, words = _name_in(entry), entry.is_priced, " ".join(entry.filled)
        if entry.is_a_total:
            # «Итого ежемесячно» may be followed by the same contract's one-time rows.
            is_open &= is_a_section(words)
            after_total = at > last
            continue
        if numbers_the_columns(entry):
            continue
        if _is_a_section(entry):
            sections.append(entry)
            continue
        if at > last and not is_service and _is_a_footer(entry, after_total=after_total):
            continue
        if not is_service and NOTE.search(words) and _names_terms(words):
            raise InputFileError(
                Message(
                    "{where}: it is not clear which contracts this note is about. Give the terms "
                    "in the columns Валюта and НДС.",
                    where=entry.where,
                )
            )
        if own and own != name:
            if run:
                yield name, run
            name, run = own, []
        elif not (own or is_service or entry.texts["name"]):
            # The heading of a customer's group, say. What follows is not the contract above.
            is_open = False
            continue
        elif not (own or is_open):
            what = f"«{entry.texts['name'][:40]}»" if entry.texts["name"] else Message("this row")
            raise InputFileError(
                Message(
                    "{where}: it is not clear which contract {what} is of.",
                    where=entry.where,
                    what=what,
                )
            )
        run += [*sections, entry]
        sections, is_open = [], True
    if run:
        yield name, run


def _is_a_section(entry: Entry) -> bool:
    """«Разовые услуги» across the table, and not a contract named «Абонентский 7»."""
    title = " ".join(entry.filled)
    may_be_a_name = _name_in(entry) and not _OF_SERVICES.fullmatch(title)
    return len(entry.filled) == 1 and is_a_section(title) and not may_be_a_name


def _name_in(entry: Entry) -> str:
    field = "contract" if "contract" in entry.texts else "number"
    if field in entry.cells and (problem := entry.cells[field].problem):
        raise refusal(entry.where, problem)
    if entry.is_priced and re.fullmatch(r"\W+", entry.texts[field]):
        raise InputFileError(
            Message(
                "{where}: {text!r} names no contract.",
                where=entry.where,
                text=entry.texts[field][:40],
            )
        )
    try:
        return entry.texts[field] and contract_name(entry.texts[field])
    except ConfigurationError as error:
        if entry.is_priced:
            raise InputFileError(joined([entry.where, error], ": ")) from None
        return ""


def _is_a_footer(entry: Entry, *, after_total: bool) -> bool:
    is_a_contract = re.search(r"\d", _name_in(entry)) and len(entry.filled) > 1
    return not is_a_contract and ((after_total and not entry.has_a_sum) or not entry.texts["name"])


def _names_terms(words: str) -> bool:
    return bool(currencies_in(fold(words)) or bases_in(fold(words)))


def _without_details(entry: Entry) -> Entry:
    """As a contract's own table would have the row."""
    if _is_a_section(entry):
        return entry
    details = {entry.texts.get(it) for it in REGISTER_WORDINGS}
    return replace(entry, filled=[it for it in entry.filled if it not in details] or [""])


def _listed(group: _Group, charges: list[Charge], vat: VatColumn) -> Listed:
    stated: dict[str, str] = {}
    for entry in group.entries:
        for name, value in _details(entry, vat):
            if not _SAME.get(name, str.__eq__)(known := stated.setdefault(name, value), value):
                raise InputFileError(
                    Message(
                        "{where}: «{name}» has the {field} {value}, and {known} above. If these "
                        "are two contracts, give each its own name.",
                        where=entry.where,
                        name=group.name,
                        field=label(name),
                        value=VAT_BASIS.get(value, value),
                        known=VAT_BASIS.get(known, known),
                    )
                )
    where = group.entries[0].where
    in_columns = Terms(stated.pop("currency", None), stated.pop("vat_basis", None))
    priced = importing.terms_of_prices(group.services, joined([where, f"«{group.name}»"], ": "))
    for ours, theirs in zip(in_columns, priced, strict=True):
        if ours and theirs and not may_be({theirs}, ours):
            raise InputFileError(
                Message(
                    "{where}: the prices of «{name}» say {theirs}, not {ours}.",
                    where=where,
                    name=group.name,
                    theirs=word(theirs),
                    ours=word(ours),
                )
            )
    terms = importing.with_those_noted(in_columns.over(priced), group.services, where)
    rate = stated.pop("vat_rate", None)
    identity = Identity.from_json(stated).filled_from(Identity(*cited_in(group.name)))
    services = importing.services_of(charges, rate)
    return Listed(group.name, where, identity, terms, services, _as_csv(group.entries))


def _details(entry: Entry, vat: VatColumn) -> Iterator[tuple[str, str]]:
    for name in (it for it in REGISTER_WORDINGS if it != "contract"):
        text = " ".join(entry.texts.get(name, "").split())
        try:
            if name in entry.cells and (problem := entry.cells[name].problem):
                raise ValueError(Message("cannot be read: {problem}", problem=problem))
            if len(text) > _MAX_CHARS or not text.isprintable():
                raise ValueError(
                    Message("is not up to {limit} printable characters", limit=_MAX_CHARS)
                )
            if not _NOTHING.fullmatch(text):
                yield from ((k, v) for k, v in _detail(name, text, entry, vat).items() if v)
        except ValueError as error:
            raise refused_cell(
                entry.where, word("VAT") if name == "vat" else label(name), text, error
            ) from None


def _detail(name: str, text: str, entry: Entry, vat: VatColumn) -> dict[str, str | None]:
    match name:
        case "vat" | "vat_rate":
            return vat.read(text, of_rates=name == "vat_rate")
        case "number":
            number, day = cited_in(text)
            return {"number": number or text, "date": day.isoformat() if day else None}
        case "date":
            return {name: importing.day_in(text).isoformat()}
        case "tax_id":
            is_inn = entry.layout.titles[name].partition("_")[0] in ("инн", "inn")
            # A spreadsheet drops the zero with which the ИНН of nine regions begins.
            text = f"0{text}" if is_inn and passes_as_inn(f"0{text}") else text
            return {name: read_tax_id(text, is_russian=is_inn or None)}
        case "currency":
            named = currencies_in(fold(text))
            if len(named) != 1 and not re.fullmatch("[A-Za-z]{3}", text):
                raise ValueError(Message("is not a code of three letters, such as RUB"))
            return {name: min(named, default=text.upper())}
    return {name: text}


def _as_csv(entries: list[Entry]) -> bytes:
    return plain_csv([[*entries[0].record], *([*it.record.values()] for it in entries)])
