"""The plan of an ingest: each paper's contract, or why it has none. No model is asked.

A paper that the ledger has stays where it is. A contract's own text starts a contract if it is
surely none that is known. Any other paper goes to the one contract that it fits.
"""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from control_layer._language.messages import Message
from control_layer._store.tables.contracts import contracts, documents
from control_layer.contracts._archive.files import Paper
from control_layer.contracts._archive.identity import Identity
from control_layer.contracts._archive.matching import Candidate, Catalogue, in_the_ledger
from control_layer.contracts._archive.reasons import LeftOut
from control_layer.contracts._archive.search import name_key
from control_layer.contracts._reasons import Reason
from control_layer.contracts._records import UNDECIDED
from control_layer.contracts._storage import history, queries
from control_layer.contracts._text.days import days_in
from control_layer.contracts._text.words import fold

_MAX_PART_CHARS = 80


@dataclass
class Plan:
    chains: dict[str, list[Paper]] = field(default_factory=lambda: defaultdict(list))
    """The papers to store under each contract, in the order in which to store them."""
    new: set[str] = field(default_factory=set)
    stored: dict[Paper, str] = field(default_factory=dict)
    """With its document's id."""
    copies: dict[Paper, Paper] = field(default_factory=dict)
    unplaced: dict[Paper, Reason] = field(default_factory=dict)


def plan_for(connection: sa.Connection, papers: Sequence[Paper]) -> Plan:
    return _Planner(connection, papers).plan


class _Planner:
    def __init__(self, connection: sa.Connection, papers: Sequence[Paper]) -> None:
        self.plan, self._connection = Plan(), connection
        self._known = Catalogue()
        self._names: set[str] = set()
        for candidate in in_the_ledger(connection):
            self._known.add(candidate)
            self._names.add(name_key(candidate.name))
        self._not_placed: set[Candidate] = set()
        self._with_whole_history: set[str] = set()
        self._sent = _sent_before(connection, papers)
        titled = [it for it in self._not_stored(papers) if self._has_one_number(it)]
        self._place_contracts([it for it in titled if it.title.kind == "contract"])
        self._place_followers([it for it in titled if it.title.kind == "follower"])
        for chain in self.plan.chains.values():
            chain.sort(key=_turn)

    def _not_stored(self, papers: Sequence[Paper]) -> Iterable[Paper]:
        """One of each set of copies."""
        first: dict[object, Paper] = {}
        for paper in sorted(papers, key=lambda it: (it.fingerprint not in self._sent, it.rank)):
            number, _, customer, _ = paper.identity
            original = first.setdefault((paper.body, name_key(number or ""), customer), paper)
            if original is not paper:
                self.plan.copies[paper] = original
                continue
            sent = self._sent.get(paper.fingerprint, ())
            if standing := [it for it in sent if it.status in ("applied", *UNDECIDED)]:
                self.plan.stored[paper] = standing[0].id
            else:
                yield paper

    def _has_one_number(self, paper: Paper) -> bool:
        kind, _, numbers, _ = paper.title
        if kind in ("draft", "other"):
            self._leave(paper, LeftOut.draft() if kind == "draft" else LeftOut.unknown_kind())
        elif len(numbers) != 1:
            why = LeftOut.several_numbers(numbers=numbers[:5]) if numbers else LeftOut.no_number()
            self._leave(paper, why)
        return paper not in self.plan.unplaced and paper not in self.plan.stored

    def _leave(self, paper: Paper, why: Reason) -> None:
        if sent := self._sent.get(paper.fingerprint):
            self.plan.stored[paper] = sent[-1].id  # A person has dealt with it.
        else:
            self.plan.unplaced[paper] = why

    def _put(self, paper: Paper, contract: str) -> None:
        # What a person has rejected or undone does not come back by itself.
        if sent := [it for it in self._sent.get(paper.fingerprint, ()) if it.contract == contract]:
            self.plan.stored[paper] = sent[-1].id
        else:
            self.plan.chains[contract].append(paper)

    def _place_contracts(self, papers: list[Paper]) -> None:
        for paper in [it for it in papers if it.fingerprint in self._sent]:
            self.plan.stored[paper] = self._sent[paper.fingerprint][-1].id
        own = {
            it: Candidate(it.name, it.identity, has_a_text=True)
            for it in papers
            if it not in self.plan.stored
        }
        among_files = Catalogue()
        for candidate in own.values():
            among_files.add(candidate)
        added = []
        for paper, candidate in own.items():
            theirs, number = paper.identity, paper.title.numbers[0]
            others = [it for it in among_files.numbered(number) if it is not candidate]
            known = self._known.numbered(number)
            same = [it for it in known if not it.is_surely_another(theirs)]
            if versions := [it.name for it in others if not it.is_surely_another(theirs)]:
                self._leave(paper, LeftOut.two_versions(files=versions[:5]))
                self._with_whole_history |= {it.name for it in same}
            elif same:
                self._join(paper, same, is_shared=bool(others))
            else:
                candidate.name = self._new_name(paper, is_shared=bool(others or known))
                self.plan.new.add(candidate.name)
                self._put(paper, candidate.name)
            if paper in self.plan.unplaced and not any(it.fits(theirs) for it in same):
                self._not_placed.add(candidate)
            if candidate in self._not_placed or not same:
                added.append(candidate)
        for candidate in added:
            self._known.add(candidate)

    def _join(self, paper: Paper, same: list[Candidate], *, is_shared: bool) -> None:
        """A known contract takes its own text only if it has nothing that starts it."""
        first, *others = same
        self._with_whole_history |= {it.name for it in same}
        is_sure = first.fits(paper.identity) and (
            not is_shared or first.has_the_party(paper.identity)
        )
        if others:
            self._leave(paper, LeftOut.two_contracts_fit(contracts=[it.name for it in same[:5]]))
        elif first.has_a_text or not is_sure:
            self._leave(paper, LeftOut.may_be_known(contract=first.name))
        elif history.applied_in(self._connection, first.name):
            self._leave(paper, LeftOut.in_the_opening_state(contract=first.name))
        else:
            first.identity = first.identity.filled_from(paper.identity)
            self._put(paper, first.name)

    def _new_name(self, paper: Paper, *, is_shared: bool) -> str:
        number, _, customer, tax_id = paper.identity
        parts = [it[:_MAX_PART_CHARS] for it in (number, customer, tax_id) if it]
        names = [" ".join(parts[:count]) for count in range(1 + is_shared, 4)]
        names += (f"{names[-1]} ({count})" for count in range(2, 100))
        name = next(it for it in names if name_key(it) not in self._names)
        self._names.add(name_key(name))
        return queries.contract_name("".join(filter(str.isprintable, name)))

    def _place_followers(self, papers: list[Paper]) -> None:
        fitting = {
            paper: [
                it for it in self._known.numbered(paper.title.numbers[0]) if it.fits(paper.identity)
            ]
            for paper in papers
        }
        # A paper that fits none shows that one more contract has its number. So do two that fit
        # a contract of which little is known, and do not fit each other.
        claims: dict[Candidate, dict[Identity, Paper]] = defaultdict(dict)
        for paper, found in fitting.items():
            if len(found) == 1 and not found[0].has_the_party(paper.identity):
                claims[found[0]].setdefault(paper.identity, paper)
        at_odds = [
            paper
            for claimed in claims.values()
            for paper in claimed.values()
            if not all(map(_contract_of(paper).fits, claimed))
        ]
        missing = Catalogue()
        for paper in (*(it for it in papers if not fitting[it]), *at_odds):
            missing.add(_contract_of(paper))
        for paper, found in fitting.items():
            theirs, number = paper.identity, paper.title.numbers[0]
            if len(found) == 1 and not found[0].has_the_party(theirs):
                rivals = [it for it in missing.numbered(number) if it.fits(theirs)]
                is_dated = found[0].has_the_date(theirs)
                found += [it for it in rivals if not is_dated or it.has_the_date(theirs)][:1]
            if why := self._why_not(paper, found):
                self._leave(paper, why)
            else:
                self._put(paper, found[0].name)

    def _why_not(self, paper: Paper, found: list[Candidate]) -> Reason | None:
        number = paper.title.numbers[0]
        if found and all(it in self._not_placed for it in found):
            return LeftOut.base_not_placed(file=found[0].name)
        if found[1:]:
            return LeftOut.two_contracts_fit(contracts=[it.name for it in found[:5]])
        if not found or found[0].began_after(paper.heading.signed):
            if near := [it.name for it in self._known.numbered(number)]:
                return LeftOut.no_base_fits(number=number, contracts=near[:5])
            return LeftOut.no_base(number=number)
        if not found[0].has_a_text and self._may_be_counted(paper, found[0].name):
            return LeftOut.in_the_opening_state(contract=found[0].name)
        return None

    def _may_be_counted(self, paper: Paper, contract: str) -> bool:
        """«Two more racks» must not be added to a table that has them."""
        applied = history.applied_in(self._connection, contract)
        if not (applied and applied[0].heading.is_absent):
            return False
        opening = queries.document(self._connection, applied[0].id)
        if not opening.date_given:
            return contract in self._with_whole_history
        if paper.heading.signed and paper.heading.signed > opening.date:
            return False
        mentions = days_in(fold(paper.text), paper.heading.signed)
        starts = [it.days for it in mentions if it.role not in ("cited", "bare", "same")]
        return not (starts and all(it and min(it) > opening.date for it in starts))


def _contract_of(paper: Paper) -> Candidate:
    return Candidate(Message("the contract of {file}", file=paper.name), paper.identity)


def _turn(paper: Paper) -> tuple[object, ...]:
    """The ledger orders a chain itself, and goes by this where dates and numbers say nothing."""
    heading = paper.heading
    is_later = paper.title.kind != "contract"
    return (
        is_later,
        heading.signed or datetime.date.max,
        heading.serial or 0,
        paper.rank,
        paper.name,
    )


def _sent_before(
    connection: sa.Connection, papers: Sequence[Paper]
) -> dict[str, list[sa.Row[str, str, str, str]]]:
    """The documents of listed contracts that have these texts, oldest first."""
    found = defaultdict(list)
    query = (
        sa.select(documents.c.id, documents.c.contract, documents.c.status, documents.c.fingerprint)
        .join_from(documents, contracts)
        .where(contracts.c.removed_at.is_(None))
        .order_by(documents.c.received_at)
    )
    for some in queries.in_batches(it.fingerprint for it in papers):
        for row in connection.execute(query.where(documents.c.fingerprint.in_(some))):
            found[row.fingerprint].append(row)
    return dict(found)
