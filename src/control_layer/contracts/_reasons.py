"""Why a document waits, as a code with parameters. This is the one place that words them.

Codes are stored, so a member is never renamed, and keeps its parameters. Changes count from 1.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import Enum, unique
from typing import Any, Self

from pydantic_core import to_jsonable_python

from control_layer._core.records import Hidden, Record
from control_layer._language.messages import Message, in_every_language, joined, restored
from control_layer.contracts._words import BILLING, FAILURE, STATUS, VAT_BASIS, figure
from control_layer.contracts._words import label as label

_DAYS = ("day", "end", "latest", "read", "heading", "ends_on")
_FIGURES = ("total", "quantity", "unit_price", "vat_rate")
_OF_THE_FIELD = ("first", "second", "stated", "known", "then", "now")
_CODES = {"failure": FAILURE, "billing": BILLING, "vat_basis": VAT_BASIS, "taken": VAT_BASIS}


@dataclass(frozen=True)
class Reason(Record):
    """A code, and the values that its sentence names."""

    code: str
    params: dict[str, Any]
    second_reading: bool = False
    wording: Hidden[dict[str, Any]] = field(default_factory=dict, compare=False, repr=False)
    """The parameters that are our own words, which `params` has only in English."""

    def __hash__(self) -> int:
        return hash((self.code, str(sorted(self.params.items()))))

    def __str__(self) -> str:
        shown = {name: self._shown(name, it) for name, it in self.params.items()}
        said = Message(Why[self.code].value, **shown | self.wording)
        return Message("Second reading: {reason}", reason=said) if self.second_reading else said

    def _shown(self, name: str, value: Any) -> object:
        if name == "status" and self.code == Why.duplicate.name:
            return STATUS[value]
        return _shown(self.params.get("field", name) if name in _OF_THE_FIELD else name, value)

    def to_store(self) -> dict[str, Any]:
        wording = {name: in_every_language(it) for name, it in self.wording.items()}
        return self.to_dict() | ({"wording": wording} if wording else {})

    @classmethod
    def from_store(cls, stored: dict[str, Any]) -> Self:
        wording = {name: restored(it) for name, it in stored.get("wording", {}).items()}
        return cls(stored["code"], stored["params"], stored.get("second_reading", False), wording)

    @property
    def is_of_a_check(self) -> bool:
        """Whether it comes of checking one change against the rows."""
        return "change" in self.params and self.code != Why.low_confidence.name

    def is_among(self, stored: list["Reason"]) -> bool:
        """A document that 0.1.0 held has its reasons as sentences."""
        return self in stored or Why.sentence(text=str(self)) in stored


def worded(reasons: Iterable[Reason]) -> list[str]:
    return list(map(str, reasons))


def _shown(kind: str, value: Any) -> object:
    """Of JSON data, in which a date, a figure and a code are all text."""
    if isinstance(value, list):
        return joined(_shown(kind, item) for item in value)
    if value is None:
        return Message("not stated")
    if kind in _DAYS:
        return date.fromisoformat(value)
    if kind in _FIGURES:
        return figure(Decimal(value))
    if kind == "services":
        return Message("«{name}»", name=value)
    return label(value) if kind == "field" else _CODES.get(kind, {}).get(value, value)


def _has_messages(value: object) -> bool:
    return any(isinstance(it, Message) for it in (value if isinstance(value, list) else [value]))


@unique
class Why(Enum):
    """`Why.low_confidence(change=1, confidence=0.7, needed=0.8)` is a `Reason`."""

    def __call__(self, **params: Any) -> Reason:
        # As JSON data, so that a reason equals itself after it is stored.
        wording = {name: _shown(name, it) for name, it in params.items() if _has_messages(it)}
        return Reason(self.name, to_jsonable_python(params), wording=wording)

    sentence = Message("{text}")

    # The call
    bad_reply = Message("The model gave no proposal ({failure}).")
    no_reply = Message("The model gave no proposal ({failure}). {cause}")
    too_long = Message(
        "A document is never cut. It must fit the model's window beside the prompt and the "
        "answer, which by default take about 30,000 tokens: too many for the embedded model. "
        "Ask for a model with a larger window, or enter the changes by hand."
    )
    guard_flagged = Message(
        "The guard flagged a possible prompt injection: orders to the model in the text."
    )
    wavered = Message(
        "Asked to mend the form of its reply, the model also changed a figure or a date."
    )
    low_confidence = Message(
        "Change {change} has a low confidence: {confidence}, and {needed} is needed."
    )
    readings_differ = Message("The two readings differ on {services}.")
    readings_differ_widely = Message("The two readings differ on {services} and {more} more.")
    readings_differ_on_terms = Message(
        "The two readings differ on the {field}: {first} or {second}."
    )
    review_all = Message("Every document is reviewed here.")

    # The form of a proposal
    quote_not_found = Message("Change {change}, {field}: this is not in the document.")
    fact_not_found = Message("The quote for the {field} is not in the document.")
    empty_restatement = Message("It restates the specification, and lists no service.")
    change_in_restatement = Message(
        "Change {change}: a restatement lists every row, and changes none."
    )
    unknown_candidate = Message(
        "Change {change}, candidates: one of these services is not in the specification."
    )
    unknown_row = Message("Change {change}, service: it is not in the specification.")
    name_changed = Message("Change {change}, name: to rename a service, give it a new name.")
    no_quantity = Message("Change {change}, quantity: a quantity is above zero.")
    negative_price = Message("Change {change}, unit price: a price is not negative.")
    distant_year = Message("Change {change}, date: the year is too far from the present.")
    repeated_change = Message("Change {change}: this repeats change {other}.")
    row_already_ended = Message("Change {change}: change {other} has already ended that service.")
    changes_out_of_order = Message("Change {change}: change {other} changes that row later.")
    field_set_twice = Message(
        "Change {change}: change {other} sets the {field} of that row on that date."
    )
    row_over = Message("Change {change}: that row has ended by then.")
    unknown_new_row = Message("Change {change}: the document adds no single service of that name.")
    ends_before_it_begins = Message("Change {change}: its last day is before its first.")
    sum_off_other_billing = Message(
        "Change {change}: a sum is taken only off a monthly charge. Change the price."
    )
    stated_twice = Message("Change {change}: change {other} states the same for that day.")

    # The verifier
    end_left_out = Message("Change {change}: it has no last day, and its words seem to give one.")
    renewal_in_doubt = Message(
        "Change {change}: its words leave in doubt whether the term renews itself."
    )
    no_discount_named = Message("Change {change}: its words speak of no discount.")
    free_for_a_time = Message("Change {change}: it ends the row, and its words only make it free.")
    one_row_named = Message(
        "Change {change}: it covers the whole contract, and its words name {row}."
    )
    not_quoted = Message("Change {change}: its {field} is not in the quoted words.")
    not_as_quoted = Message("Change {change}: its {field} is not the one in the quoted words.")
    not_in_document = Message("Change {change}: its {field} is not in the document.")
    not_derived = Message(
        "Change {change}: its {field} is not in the quoted words, nor one step from them."
    )
    result_as_step = Message("Change {change}: its {field} does not take «{words}» as a result.")
    step_as_result = Message(
        "Change {change}: its {field} does not take «{words}» as a difference."
    )
    other_start = Message(
        "Change {change}: its {field} starts from another value than the row has, so an "
        "amendment may be missing."
    )
    number_unused = Message(
        "Change {change}: its {field} leaves «{words}» of the quoted words unused."
    )
    digits_differ = Message(
        "Change {change}: its {field} is written one way in digits and another in words."
    )
    other_period = Message(
        "Change {change}: its {field} is given for another period than it is billed for."
    )
    months_as_quantity = Message(
        "Change {change}: its {field} is a count of months, billed every month."
    )
    amount_as_price = Message("Change {change}: its {field} is the amount of the whole quoted row.")
    cells_do_not_fit = Message(
        "Change {change}: its {field} and quantity do not fit the cells of the quoted row."
    )
    partial_ending = Message("Change {change}: it ends the row, and leaves «{words}» unused.")
    date_of_arrival = Message(
        "Change {change}: its date rests only on the day on which the document came. "
        "Send it again with its date."
    )
    date_not_worked_out = Message("Change {change}: its date cannot be worked out by code.")
    date_not_found = Message("Change {change}: its date cannot be had from the document.")
    row_not_named = Message("Change {change}: its service is not named in the quoted words.")
    rival_row = Message(
        "Change {change}: its service is {row}, and the quoted words fit {rival} as well or better."
    )
    other_currency = Message("The prices are taken as {taken}, and their words say {named}.")
    other_vat_basis = Message("The prices are taken with VAT {taken}, and the text says otherwise.")
    fact_not_as_quoted = Message("The reported {field} is not that of its quote.")
    total_not_met = Message("The rows do not add up to the stated total of {total}.")
    more_doubts = Message("And {count} more such doubts.")

    # The document and its contract
    nothing_added = Message("It is the contract's first document, and it adds no service.")
    unread_picture = Message(
        "No change was found in its text, and it has a picture that was not read."
    )
    terms_conflict = Message("The document's {field} is {stated}, and the contract's is {known}.")
    not_converted = Message("The prices are not converted.")
    possible_copy = Message("It may be another copy of the document {document}, which is applied.")
    duplicate = Message("This document came as {file} and is {status}.")
    duplicate_names = Message("The restated specification has duplicate names.")
    most_rows_dropped = Message(
        "The restatement drops {dropped} of {rows} rows, and the document states no total that "
        "confirms it."
    )
    several_starts = Message(
        "The restated rows start on different dates; those left out end on the first."
    )
    charged_anew = Message(
        "The restatement leaves out «{dropped}» and adds «{added}». If they are one service, "
        "it would be charged twice."
    )
    question_in_restatement = Message(
        "The restatement leaves out rows, and one may be what a question is about."
    )
    unseen_rows = Message("On {day} it may bear on {rows} too, which the model was not shown.")
    change_lost = Message(
        "When it was applied before, it changed «{service}», and now it does not."
    )
    nothing_to_amend = Message(
        "It is an amendment, and this contract has no specification to amend."
    )
    filed_twice = Message(
        "The same text is applied under «{contract}», so it would be billed twice."
    )
    number_taken = Message(
        "An amendment numbered {number} is already applied, as {document}. "
        "If this is another version of it, undo that one first."
    )
    other_contract = Message("It names the contract {named}, and this one is {known}.")
    backdated = Message(
        "It changes «{service}» as of {day}, before that row's latest change ({latest}). "
        "What it sets would hold after that date too."
    )
    before_restatement = Message(
        "It changes «{service}» as of {day}, before the latest restatement ({latest}). "
        "What it sets would hold after that date too."
    )
    after_the_term = Message(
        "It changes «{service}» as of {day}, and the contract's term ends on {end}."
    )
    term_lapsed = Message(
        "The term ended on {end} and is renewed from {day}, so nothing is billed between."
    )
    discount_replaced = Message("Its discount would replace the {earlier}, and not add to it.")
    discount_outlives_restatement = Message(
        "The {discount} would also be taken off the restated prices."
    )

    # What was not read
    page_not_read = Message("Page {pages} is a scan that was not read: {cause}.")
    page_recognised = Message(
        "Page {pages} is a scan, and its text was recognised. Check each figure and date "
        "against the image."
    )
    figures_missing = Message(
        "The file has figures that are not in the text that was read ({details}). "
        "Check them in the original."
    )
    struck_through = Message(
        "Some text is struck through, and was left out ({details}). Check that it does not apply."
    )
    part_not_read = Message(
        "A part of the file was not read ({details}). Check in the original that it changes "
        "no service."
    )
    nothing_read = Message(
        "No text was read, so no model was asked. Mend the cause and read it again, or enter "
        "its changes by hand."
    )

    # An import
    sheet_left_out = Message("The sheet «{sheet}» is left out.")
    column_left_out = Message("The column «{column}» is left out.")
    row_left_out = Message("Row {line} is no service, and is left out: {words}")
    words_left_out = Message("These words are outside the table: {words}")
    row_is_off = Message("Row {line}, «{service}», is left out: its status is «{status}».")
    struck_cell = Message("A cell is struck through, and is left out: {cell}")
    value_assumed = Message("There is no column for the {field}, so each is «{value}».")
    fee_per_unit = Message(
        "«{column}» is taken as the price of one unit, and multiplied by the quantity."
    )

    # What has changed since it was read
    kept_moving = Message(
        "Other documents kept changing the specification while this one was read."
    )
    stale_restatement = Message(
        "It restates the specification, which has changed since the document was read."
    )
    stale_row = Message("{row} was not a row when the document was read.")
    stale_value = Message(
        "The {field} of {row} was {then} when the document was read, and is now {now}."
    )

    # Its turn
    waits = Message("It waits until the earlier document {document} is decided.")
    misnumbered = Message("Its number and its date put it on different sides of {document}.")
    signing_day_differs = Message(
        "It is read as signed on {read}, and placed by its heading's {heading}."
    )
    displaces_decisions = Message(
        "It comes before {documents}, which would be taken back. A person's approvals or "
        "answers since then would have to be given anew."
    )
    would_displace = Message("Approving it takes back the later {files}, to be decided again.")
    displaced = Message(
        "It comes before {documents}. Those are taken back, to be read or approved again."
    )
    read_again = Message(
        "It is read again, since the earlier document {document} has changed what it rests on."
    )
    approval_taken_back = Message(
        "It was approved, and is taken back, since the earlier document {document} has changed "
        "what it rests on. These are the approved changes."
    )
    skipped_amendment = Message(
        "Amendment {number} had not come before this one. If it exists, send it; if not, "
        "dismiss the question."
    )

    # A statement
    indexation_due = Message(
        "Prices are due for indexation on {day}. Give the new ones, or dismiss this."
    )
    indexation_ahead = Message("Prices are due for indexation on {day}, which is not counted.")
    currency_unknown = Message(
        "No document names the currency. State it in the contract's details."
    )
    vat_basis_unknown = Message(
        "No document says whether prices include VAT. State it in the contract's details."
    )
    vat_rate_unknown = Message("The VAT rate is not known. State it in the contract's details.")
    anniversary_unknown = Message(
        "«{service}» was imported with no date, so it is not known when it falls due. "
        "State the contract's date in its details."
    )
    imported_late = Message(
        "«{service}» was imported long after the contract was signed, and is taken to have been "
        "charged since then. If it began later, import it with its first day."
    )
    charged_from_import = Message(
        "«{service}» is charged as if it began on the day of its import. If the contract is older, "
        "state its date in its details."
    )
    prepaid_changed = Message(
        "«{service}» changes or ends on {day}, within a period that is charged in advance. "
        "Nothing is added or given back for the rest of it."
    )
    discount_cut = Message("The {discount} is more than the monthly charge, and is cut to it.")
    term_ended = Message("The contract's term ended on {day}.")

    # A measurement
    not_as_labelled = Message("«{service}»: the label has {label}, and the ledger {ledger}.")
    terms_not_as_labelled = Message("The label's prices are {label}, and the ledger's {ledger}.")
    question_missed = Message("The label has a question, and none was raised.")
