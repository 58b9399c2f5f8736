"""An ingest places the files, stores each chain whole, and reads the chains side by side.

It keeps no state of its own. The ledger knows each text again, so a second run resumes the first.
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import PurePosixPath

import sqlalchemy as sa

from control_layer._jobs.stopping import Stop, current_stop
from control_layer._language.messages import Message
from control_layer._store.columns import now
from control_layer.contracts._archive.files import Paper, Source, read_paper
from control_layer.contracts._archive.placing import Plan, plan_for
from control_layer.contracts._archive.reasons import LeftOut
from control_layer.contracts._archive.records import IngestedFile
from control_layer.contracts._intake.flow import Intake, Sent
from control_layer.contracts._intake.order import Place, in_order
from control_layer.contracts._records import UNDECIDED
from control_layer.contracts._storage import history, queries
from control_layer.contracts._storage.history import Filed
from control_layer.contracts._storage.transaction import locked

Progress = Callable[[str, int, int], None]
"""Takes the step, how much of it is done, and of how much. If it raises, the work stops."""

_REPORT_SECONDS = 0.2


def receive(
    intake: Intake, sources: Sequence[Source], by: str | None, report: Progress, *, dry_run: bool
) -> list[IngestedFile]:
    """One for each source. No model is asked."""
    papers = []
    for done, source in enumerate(sources):
        report(Message("Opening the files"), done, len(sources))
        papers.append(read_paper(source))
    with intake.database.read() as connection:
        plan = plan_for(connection, [it for it in papers if isinstance(it, Paper)])
        planned = _planned(connection, plan) if dry_run else {}
    for done, contract in enumerate(() if dry_run else plan.chains):
        report(Message("Storing the contracts"), done, len(plan.chains))
        _store(intake, plan, contract, by)

    def entry(paper: Paper) -> IngestedFile:
        original = plan.copies.get(paper)
        if original and original not in plan.unplaced:
            said = LeftOut.same_document(file=original.name)
            return replace(
                entry(original), file=paper.name, status="duplicate", reason_codes=[said]
            )
        if why := plan.unplaced.get(original or paper):
            return IngestedFile(file=paper.name, status="unplaced", reason_codes=[why])
        stored = IngestedFile(file=paper.name, status="pending", document_id=plan.stored.get(paper))
        return planned.get(paper, stored)

    files = [
        entry(it)
        if isinstance(it, Paper)
        else IngestedFile(file=source.name, status="unplaced", reason_codes=[it])
        for source, it in zip(sources, papers, strict=True)
    ]
    with intake.database.read() as connection:
        return as_they_stand(connection, files, plan.chains if dry_run else {})


def _planned(connection: sa.Connection, plan: Plan) -> dict[Paper, IngestedFile]:
    planned = {}
    for contract, chain in plan.chains.items():
        places = _numbered(_order(connection, contract, chain))
        for it in chain:
            place = places[it.fingerprint]
            planned[it] = IngestedFile(
                file=it.name, contract=contract, place=place, status="planned"
            )
    return planned


def _store(intake: Intake, plan: Plan, contract: str, by: str | None) -> None:
    """In one transaction, so that no reading starts on a part of the chain."""
    chain = plan.chains[contract]
    try:
        loaded = [it.load() for it in chain]
    except OSError:
        loaded = []
    is_as_planned = [hashlib.sha256(it).digest() for it in loaded] == [it.digest for it in chain]
    with locked(intake.database, contract) as tx:
        name = queries.namesake(tx.connection, contract)
        if contract not in plan.new:
            is_as_planned &= queries.contract_exists(tx.connection, contract)
        elif name:  # Unless another run on the same files has started it.
            is_as_planned &= bool(
                queries.standing_twin(tx.connection, contract, chain[0].fingerprint)
            )
        if not is_as_planned:
            plan.unplaced |= dict.fromkeys(chain, LeftOut.changed_meanwhile())
            return
        for paper, data in zip(chain, loaded, strict=True):
            sent = Sent(contract, data, PurePosixPath(paper.name).name, None, by)
            plan.stored[paper] = intake.store(tx, sent, paper.text).id


def _order(connection: sa.Connection, contract: str, more: Iterable[Paper] = ()) -> list[Place]:
    """As it is, or would be with more papers, which go by their fingerprints."""
    filed = [*history.applied_in(connection, contract), *history.unapplied_in(connection, contract)]
    moment = now()
    for it in more:
        mark, heading = it.fingerprint, it.heading
        filed.append(Filed(mark, it.name, "pending", None, moment, heading, heading.signed, mark))
    return in_order(filed)


def _numbered(order: list[Place]) -> dict[str, int]:
    return {it.id: place for place, it in enumerate(order, 1)}


def as_they_stand(
    connection: sa.Connection,
    files: Sequence[IngestedFile],
    to_come: dict[str, list[Paper]] | None = None,
) -> list[IngestedFile]:
    """With what has become of their documents: by contract and place, and then those left out."""
    standings = queries.standings(connection, filter(None, (it.document_id for it in files)))
    places = {
        contract: _numbered(_order(connection, contract, (to_come or {}).get(contract, ())))
        for contract in {it.contract for it in standings.values()}
    }

    def updated(file: IngestedFile) -> IngestedFile:
        if (found := standings.get(file.document_id or "")) is None:
            return file
        place = places[found.contract].get(file.document_id or "")
        file = replace(file, contract=found.contract, place=place)
        if file.status == "duplicate":
            return file
        reasons = found.reason_codes if found.status in UNDECIDED else []
        return replace(file, status=found.status, reason_codes=reasons)

    def turn(it: IngestedFile) -> tuple[object, ...]:
        return (
            not it.contract,
            it.contract,
            not it.place,
            it.place,
            it.status == "duplicate",
            it.file,
        )

    return sorted(map(updated, files), key=turn)


def read(intake: Intake, files: Sequence[IngestedFile], concurrency: int, report: Progress) -> None:
    """Each chain in its order, until it ends or needs a person."""
    chains: dict[str | None, set[str]] = {}
    for it in files:
        if it.document_id and it.status in ("pending", "failed"):
            chains.setdefault(it.contract, set()).add(it.document_id)
    total, done = sum(map(len, chains.values())), set[str]()
    stop: Stop = Stop(try_commit=lambda: not stop.is_asked, reopen=lambda: None)
    with ThreadPoolExecutor(concurrency, "ingest", current_stop.set, (stop,)) as pool:
        # The longest go first, so that none is left to run alone at the end.
        longest_first = sorted(chains.values(), key=len, reverse=True)
        running = {pool.submit(_read_chain, intake, it, done, stop) for it in longest_first}
        try:
            while running:
                report(Message("Reading the documents"), len(done), total)
                ended, running = wait(running, _REPORT_SECONDS, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
            report(Message("Reading the documents"), total, total)
        finally:
            stop.is_asked = True
            pool.shutdown(cancel_futures=True)


def _read_chain(intake: Intake, ours: set[str], done: set[str], stop: Stop) -> None:
    while not stop.is_asked:
        with intake.database.read() as connection:
            contract = queries.contract_of(connection, min(ours))  # It may have been renamed.
            waiting = [it for it in _order(connection, contract) if it.status in UNDECIDED]
        if not waiting:
            break
        first = waiting[0]
        is_tried_again = first.status == "failed" and first.id in ours and first.id not in done
        if first.status != "pending" and not is_tried_again:
            # No model is asked. Each is marked to be read once the one before it is decided.
            for it in waiting[1:]:
                intake.process(it.id)
            break
        intake.process(first.id, (first.status,))
        done |= {first.id} & ours
    done |= ours
