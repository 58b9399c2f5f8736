"""What the ledger gives back. In JSON, amounts are decimal strings."""

import datetime
from collections.abc import Collection
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

from pydantic import computed_field

from control_layer._core.decimals import EXACT
from control_layer._core.records import Moment, Record
from control_layer._language.messages import Message, joined
from control_layer.contracts._ops import Mode, Op, Proposal, Row
from control_layer.contracts._reasons import Reason, worded
from control_layer.contracts._spec import Change, Provision, total
from control_layer.contracts._values import Quantity
from control_layer.contracts._words import BILLING, figure

DocumentStatus = Literal["pending", "applied", "held", "failed", "rejected", "undone", "resent"]
QuestionStatus = Literal["open", "resolved", "dismissed", "withdrawn"]
UNDECIDED: tuple[DocumentStatus, ...] = ("pending", "held", "failed")


class Explained(Record):
    reason_codes: list[Reason]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def reasons(self) -> list[str]:
        """For people. Their words may change."""
        return worded(self.reason_codes)


@dataclass(frozen=True, kw_only=True)
class Contract(Record):
    name: str
    created_at: Moment
    number: str | None = None
    date: datetime.date | None = None
    customer: str | None = None
    tax_id: str | None = None
    currency: str | None = None
    """What a person has stated for want of a document that does, like the next two."""
    vat_basis: str | None = None
    vat_rate: Quantity | None = None
    applied: int = 0
    """A count of documents, like `held`."""
    held: int = 0
    waiting: int = 0
    """Pending, held or failed."""
    open_questions: int = 0


@dataclass(frozen=True, kw_only=True)
class Event(Change):
    number: int
    contract: str
    document_id: str
    source_quote: str
    quote_start: int | None
    """In characters of the document's text. None for a quote that is not there."""
    quote_end: int | None
    confidence: float | None
    prompt_version: str | None
    model: str | None
    audit_id: str | None
    second_prompt_version: str | None
    """These three are of the reading whose quote is not the one shown."""
    second_model: str | None
    second_audit_id: str | None
    currency: str | None
    """That of the row's price after it, like `vat_basis`."""
    vat_basis: str | None
    approved_by: str | None
    """None where the checks alone let it in."""
    question_id: str | None
    reverses: int | None
    """The number of the event that this one undoes."""
    recorded_at: Moment

    def is_of(self, ids: Collection[str]) -> bool:
        """Whether one of these documents, or an answer to one of these questions, made it."""
        return self.document_id in ids or self.question_id in ids


@dataclass(frozen=True, kw_only=True)
class Specification(Record):
    contract: str
    as_of: datetime.date | None
    currency: str | None
    vat_basis: str | None
    """Whether prices have VAT `included` or `excluded`. None until a document says."""
    rows: list[Row]
    provisions: list[Event] = field(default_factory=list)
    """The term, indexation, VAT rate and discounts that hold then, or are yet to."""
    monthly_discount: Decimal = Decimal("0.00")
    """What that day's discounts take off the monthly rows."""
    waiting: int = 0
    """How many documents are pending, held or failed. Their changes are not counted."""
    open_questions: int = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def monthly_total(self) -> Decimal:
        """After discounts."""
        return EXACT.subtract(total(self.rows, "monthly"), self.monthly_discount)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def one_time_total(self) -> Decimal:
        return total(self.rows, "one_time")


@dataclass(frozen=True, kw_only=True)
class Document(Explained):
    id: str
    contract: str
    filename: str
    date: datetime.date
    date_given: bool = False
    """If not, `date` is only the day on which it came, and no change takes effect by it."""
    signed_on: datetime.date | None = None
    """As both readings report it. A date in the heading comes first."""
    status: DocumentStatus = "pending"
    """Then `applied`, `held` or `failed`; later perhaps `rejected`, `undone` or `resent`."""
    role: str | None = None
    """`extract` or `diff`. None for an import, and until it is read."""
    proposal: Proposal | None = None
    reason_codes: list[Reason] = field(default_factory=list)
    corrected: bool = False
    prompt_version: str | None = None
    model: str | None = None
    audit_id: str | None = None
    second_proposal: Proposal | None = None
    """The other reading's. When a reviewer takes that side, the two change places."""
    second_prompt_version: str | None = None
    second_model: str | None = None
    second_audit_id: str | None = None
    received_at: Moment
    received_by: str
    decided_at: Moment | None = None
    decided_by: str | None = None
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Question(Record):
    """An UNRESOLVED op of an applied document, or one that the ledger asks itself."""

    id: str
    contract: str
    document_id: str
    source_quote: str
    reason: str
    reason_code: Reason | None
    """None where the words are a model's."""
    candidates: list[str]
    status: QuestionStatus
    """It is `withdrawn` when its document is undone, or the skipped amendment is applied."""
    asked_at: Moment
    decided_at: Moment | None
    decided_by: str | None
    note: str


@dataclass(frozen=True)
class Step(Record):
    """What a service is from one day on, by one reading. With nothing in it, it has ended."""

    effective_date: datetime.date
    row: Row | None
    source_quote: str
    provision: Provision | None = None

    def __str__(self) -> str:
        day, row = self.effective_date, self.row
        if self.provision:
            return Message("{provision}, from {day}", provision=self.provision, day=day)
        if row is None:
            return Message("ends on {day}", day=day)
        written = row.to_dict()
        said = Message(
            "{quantity} {unit} × {price} {billing} from {day}",
            quantity=figure(Decimal(written["quantity"])),
            unit=row.unit,
            price=figure(Decimal(written["unit_price"])),
            billing=BILLING[row.billing],
            day=day,
        )
        return joined([said, Message("until {day}", day=row.ends_on)], " ") if row.ends_on else said


@dataclass(frozen=True, kw_only=True)
class Difference(Record):
    """A service on which the two readings differ. With no steps, a reading leaves it alone."""

    service: str
    row_id: str | None
    """None for a new one, and for a provision of the whole contract."""
    first: list[Step]
    second: list[Step]


@dataclass(frozen=True, kw_only=True)
class PastMonth(Record):
    """What a document does to a month that was over before it was recorded, as prices stand."""

    month: str
    currency: str | None
    before: Decimal
    after: Decimal

    @computed_field  # type: ignore[prop-decorator]
    @property
    def difference(self) -> Decimal:
        return EXACT.subtract(self.after, self.before)


@dataclass(frozen=True, kw_only=True)
class Outcome(Explained):
    """What became of a document or, in a dry run or a review, what would."""

    status: Literal[DocumentStatus, "duplicate", "resolved", "dismissed"]
    document_id: str | None
    contract: str
    mode: Mode | None = None
    ops: tuple[Op, ...] = ()
    changes: list[Event | Change] = field(default_factory=list)
    """What was recorded. For a held document, what approving it would record."""
    reason_codes: list[Reason] = field(default_factory=list)
    """Why it was not applied, and any remark."""
    differences: list[Difference] = field(default_factory=list)
    past_months: list[PastMonth] = field(default_factory=list)
    currency: str | None = None
    """That of the proposed prices, if the document names it, like `vat_basis`."""
    vat_basis: str | None = None
    audit_id: str | None = None
    """Of the reading that is shown. An approval may `expect` it."""
    dry_run: bool = False


def outcome_of(document: Document, changes: list[Change]) -> Outcome:
    proposal = document.proposal
    return Outcome(
        status=document.status,
        document_id=document.id,
        contract=document.contract,
        mode=proposal.mode if proposal else None,
        ops=proposal.ops if proposal else (),
        changes=changes,
        reason_codes=document.reason_codes,
        audit_id=document.audit_id,
    )
