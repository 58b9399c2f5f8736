"""Events, dates, duplicates, undo, import and export."""

import csv
import io
import re
import shutil
from datetime import date
from decimal import Decimal

import openpyxl
import pytest
import sqlalchemy as sa
from contract_chains import Case
from databases import connect, sql
from forms.documents import as_cp1251, as_docx, as_pdf
from ledger_kit import SAMPLES, VELTARIS, Desk, Paper, amendment, chain, racks

from control_layer import (
    ConfigurationError,
    ConflictError,
    ControlLayerConfig,
    ControlLayerError,
    NotFoundError,
)
from control_layer.contracts import ROLES, Ledger
from control_layer.contracts._labels.chains import chain_cases
from control_layer.contracts._ops import Proposal, Terms
from control_layer.contracts._spec import parse_spec
from control_layer.prompts import Registry

CONTRACT, FIRST, SECOND, BANK_DETAILS, INDEXATION = VELTARIS
TABLE = "Наименование;Кол-во;Ед. изм.;Цена;Платёж\nСтойка;3;шт.;0,35;ежемесячно\n"


def test_an_event_says_where_it_came_from(database_url):
    desk = Desk()
    document_id = desk.applied(CONTRACT, FIRST)
    ledger = desk.ledger
    event = ledger.history("c")[-2]
    assert (event.op, event.before.quantity, event.after.quantity) == ("UPDATE", 2, 4)
    assert (event.effective_date, event.confidence) == (date(2026, 3, 1), 0.95)
    assert FIRST.text[event.quote_start : event.quote_end] == FIRST.reply["ops"][0]["source_quote"]
    assert (event.document_id, event.model, event.approved_by) == (document_id, "scripted", None)
    assert event.prompt_version == ledger.registry.active("diff").id
    assert ledger.history("c")[0].prompt_version == ledger.registry.active("extract").id
    call, second = ledger.calls(document_id)
    assert event.second_prompt_version == ledger.registry.active("diff_rows").id
    assert second["audit_id"] == event.second_audit_id != event.audit_id
    assert call["audit_id"] == event.audit_id
    assert FIRST.text in call["attempts"][0]["messages"][-1]["content"]
    assert '"quantity": "7.5"' in call["attempts"][0]["reply"]


def test_the_specification_as_of_a_date(database_url):
    desk = Desk()
    desk.applied(*VELTARIS)
    totals = {
        day: desk.ledger.show("c", as_of=day).monthly_total
        for day in ("2026-01-31", "2026-02-01", "2026-03-15", "16.03.2026", date(2026, 6, 1))
    }
    assert list(totals.values()) == [0, 233_600, 403_600, 436_850, 443_350]
    assert desk.ledger.show("c", as_of="2026-05-01").one_time_total == 44_000
    assert "r4" in [row["id"] for row in desk.rows("2026-12-31")]
    assert "r4" not in [row["id"] for row in desk.rows("2027-01-01")]
    assert desk.rows("2027-02-01") == desk.rows() == INDEXATION.spec_after


def test_the_date_is_stored_and_given_to_the_model():
    desk = Desk()
    dated = desk.send(CONTRACT, date="12.01.2026").document_id
    assert "<date>2026-01-12</date>" in desk.prompts[-1]
    assert desk.ledger.golden_case(dated).variables["date"] == "2026-01-12"
    undated = desk.ledger.document(desk.applied(FIRST))
    assert undated.date == undated.received_at.astimezone().date()


@pytest.mark.parametrize("table", ["spec_events", "contract_calls", "contract_originals"])
def test_the_database_itself_keeps_the_record(database_url, table):
    desk = Desk()
    desk.applied(CONTRACT)
    statements = [f"UPDATE {table} SET document_id = document_id", f"DELETE FROM {table}"]
    if database_url.startswith("sqlite"):
        statements.append(f"REPLACE INTO {table} SELECT * FROM {table}")
    else:
        statements.append(f"TRUNCATE {table} CASCADE")
    for statement in statements:
        with pytest.raises(sa.exc.IntegrityError, match="append-only"):
            sql(database_url, statement)
    assert desk.rows() == CONTRACT.spec_after


def test_an_event_names_its_prompt_by_a_foreign_key(database_url):
    Desk()
    with connect(database_url) as connection:
        keys = sa.inspect(connection).get_foreign_keys("spec_events")
    assert (["prompt_version"], "prompts") in [
        (key["constrained_columns"], key["referred_table"]) for key in keys
    ]


def test_a_document_applies_once_in_whatever_form_it_comes(database_url):
    desk = Desk()
    document_id = desk.applied(CONTRACT, FIRST)
    asked = len(desk.prompts)
    for data in (
        FIRST.text.encode("utf-16"),
        *(f(FIRST.text) for f in (as_cp1251, as_docx, as_pdf)),
    ):
        again = desk.send(FIRST, file=("копия", data))
        assert (again.status, again.document_id) == ("duplicate", document_id)
    assert (desk.racks(), len(desk.prompts)) == ("4", asked)
    assert desk.send(CONTRACT, contract="another").status == "applied"


@pytest.mark.parametrize(("name", "slip"), [("ЦОД-14/26", "ЦОД-14/62"), ("Брумель", "Бруммель")])
def test_a_contract_sent_again_under_a_mistyped_name_is_held(name, slip):
    desk = Desk()
    desk.send(CONTRACT, contract=name)
    assert f"applied under «{name}»" in desk.send(CONTRACT, contract=slip).reasons[0]


def test_a_stamped_copy_does_not_add_its_racks_again():
    desk = Desk()
    paper = amendment(1, "количество стоек увеличить на 2", "2026-03-01", quantity="4")
    desk.applied(CONTRACT, paper)
    copy = Paper("копия.txt", f"{paper.text}\nКопия верна", paper.reply).but(
        fields={"quantity": "6"}
    )
    assert "another copy" in " ".join(desk.send(copy).reasons)
    assert desk.racks() == "4"


def test_a_dry_run_shows_the_change_and_stores_nothing(database_url):
    desk = Desk()
    assert len(desk.send(CONTRACT, dry_run=True).changes) == 5
    assert desk.ledger.contracts() == []
    desk.applied(CONTRACT)
    trial = desk.send(FIRST, dry_run=True)
    assert (trial.status, trial.document_id, trial.dry_run) == ("applied", None, True)
    assert [change.after.quantity for change in trial.changes] == [4, Decimal("7.5")]
    assert desk.send(FIRST.unsure, dry_run=True).status == "held"
    assert (desk.racks(), len(desk.ledger.documents())) == ("2", 1)
    assert desk.send(FIRST).changes == trial.changes


def test_undo_adds_compensating_events(database_url):
    desk = Desk()
    desk.applied(*VELTARIS[:4])
    before, days = desk.ledger.history("c"), ("2026-12-31", "2027-01-01", "2027-02-01", None)
    states = [desk.rows(day) for day in days]
    document_id = desk.applied(INDEXATION)
    desk.ledger.undo(document_id, by="анна")
    history = desk.ledger.history("c")
    assert history[: len(before)] == before
    made, undoing = history[-6:-3], history[-3:]
    assert [event.reverses for event in undoing] == [event.number for event in reversed(made)]
    assert {event.approved_by for event in undoing} == {"анна"}
    assert [desk.rows(day) for day in days] == states
    assert desk.ledger.questions("c") == []
    with pytest.raises(ConflictError, match="undone"):
        desk.ledger.undo(document_id)
    desk.applied(INDEXATION)
    assert desk.rows() == INDEXATION.spec_after


def test_an_id_is_not_used_again_after_undo():
    desk = Desk()
    desk.ledger.undo(desk.applied(CONTRACT, FIRST, SECOND))
    desk.applied(SECOND)
    assert [row["id"] for row in desk.rows()][-2:] == ["r8", "r9"]


def test_undo_waits_for_the_documents_that_rest_on_it():
    desk = Desk()
    first = desk.applied(CONTRACT, racks(1, "2026-03-01", 4))
    second = desk.applied(racks(2, "2026-04-01", 7))
    with pytest.raises(ConflictError, match=second[:8]):
        desk.ledger.undo(first)
    desk.ledger.undo(second)
    desk.ledger.undo(first)
    assert desk.rows() == CONTRACT.spec_after


def test_a_value_that_a_later_document_confirmed_is_not_undone():
    desk = Desk()
    first = desk.applied(CONTRACT, racks(1, "2026-03-01", 4))
    confirming = racks(2, "2026-04-01", 4).unsure
    assert desk.ledger.approve(desk.held(confirming)).changes == []
    with pytest.raises(ConflictError, match="дс-2"):
        desk.ledger.undo(first)


def test_a_restatement_is_undone_with_its_dropped_rows():
    desk, papers = Desk(), chain("02-kedronium")
    desk.ledger.undo(desk.applied(*papers[:3]))
    assert desk.rows() == papers[1].spec_after


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_an_export_imports_as_the_same_rows(database_url, kind):
    desk = Desk()
    desk.applied(CONTRACT)
    file = (f"spec.{kind}", desk.ledger.export("c", kind))
    assert desk.ledger.import_specification("copy", file, dry_run=True).document_id is None
    assert desk.ledger.import_specification("copy", file, currency="rub").status == "applied"
    assert desk.ledger.import_specification("copy", file).status == "duplicate"
    assert desk.rows("1999-01-01", contract="copy") == CONTRACT.spec_after
    assert desk.send(FIRST, contract="copy").status == "applied"
    assert desk.rows(contract="copy") == FIRST.spec_after
    assert desk.ledger.show("copy").currency == "RUB"
    with pytest.raises(ConflictError, match="opening state"):
        desk.ledger.import_specification("c", file)


def test_an_import_keeps_its_ids_unless_they_have_been_used():
    desk = Desk()
    desk.applied(*VELTARIS)
    file = ("spec.csv", desk.ledger.export("c", "csv", as_of="2027-02-01"))
    imported = desk.ledger.import_specification("copy", file)
    assert desk.rows(contract="copy") == INDEXATION.spec_after
    assert "r4" not in [row["id"] for row in desk.rows(contract="copy")]
    desk.ledger.undo(imported.document_id)
    desk.ledger.import_specification("copy", file)
    assert desk.rows(contract="copy")[0]["id"] == "r8"


def test_a_history_is_exported_with_its_sources():
    desk = Desk()
    document_id = desk.applied(CONTRACT, FIRST)
    event = desk.ledger.history("c")[-2]
    lines = list(
        csv.DictReader(io.StringIO(desk.ledger.export_history("c", "csv").decode("utf-8-sig")))
    )
    assert lines[-2] == {
        "number": "6",
        "effective_date": "2026-03-01",
        "op": "UPDATE",
        "row_id": "r1",
        "name": CONTRACT.spec_after[0]["name"],
        "quantity_before": "2",
        "quantity_after": "4",
        "unit_before": "шт.",
        "unit_after": "шт.",
        "unit_price_before": "85000.00",
        "unit_price_after": "85000.00",
        "billing_before": "monthly",
        "billing_after": "monthly",
        "source_quote": FIRST.reply["ops"][0]["source_quote"],
        "document_id": document_id,
        "prompt_version": event.prompt_version,
        "model": "scripted",
        "audit_id": event.audit_id,
        "approved_by": "",
        "reverses": "",
        "recorded_at": f"{event.recorded_at:%FT%T}+00:00",
        "currency": "RUB",
        "vat_basis": "excluded",
        "second_prompt_version": event.second_prompt_version,
        "second_model": "scripted",
        "second_audit_id": event.second_audit_id,
    }


def test_a_name_spelt_another_way_starts_no_second_contract(database_url):
    desk = Desk()
    desk.send(CONTRACT, contract="ЦОД-14")
    for dry_run in (False, True):
        with pytest.raises(ConflictError, match="«ЦОД-14»"):
            desk.send(FIRST, contract="цод-14", dry_run=dry_run)
    for name in ("ЦОД 14", "ЦOД–14.", "ЦОД14"):
        with pytest.raises(ConflictError, match="«ЦОД-14»"):
            desk.send(CONTRACT, contract=name)
    with pytest.raises(ConflictError, match="«ЦОД-14»"):
        desk.ledger.import_specification("Цод-14", ("s.csv", TABLE.encode()))
    assert [found.name for found in desk.ledger.contracts()] == ["ЦОД-14"]


def test_a_mistyped_name_is_removed_once_nothing_stands(database_url):
    desk = Desk()
    document_id = desk.send(CONTRACT, contract="ЦОД 14").document_id
    with pytest.raises(ConflictError, match="Undo or reject"):
        desk.ledger.remove("ЦОД 14")
    desk.ledger.undo(document_id)
    desk.ledger.remove("ЦОД 14")
    assert desk.send(CONTRACT, contract="ЦОД-14").status == "applied"
    assert [found.name for found in desk.ledger.contracts()] == ["ЦОД-14"]
    assert desk.ledger.document(document_id).status == "undone"


def test_an_export_is_of_today_and_says_what_it_leaves_out():
    desk = Desk()
    desk.applied(CONTRACT, racks(1, "2099-01-01", 9))
    desk.held(racks(2, "2099-02-01", 10).unsure)
    row = next(csv.DictReader(io.StringIO(desk.ledger.export("c", "csv").decode("utf-8-sig"))))
    assert (row["quantity"], row["as_of"]) == ("2", date.today().isoformat())
    assert row["not_counted"].startswith("1 waiting document")
    assert b"1 waiting document" in desk.ledger.export_history("c", "csv")


def test_a_ledger_is_kept_where_its_registry_is():
    url = "sqlite:///elsewhere.db"
    Desk(registry=Registry(url, roles=ROLES)).applied(CONTRACT)
    assert Desk(database_url=url).rows() == CONTRACT.spec_after
    assert Ledger().contracts() == []
    with pytest.raises(ConfigurationError, match="not both"):
        Ledger(database_url=url, registry=Registry(roles=ROLES))


def test_amounts_round_half_up_and_an_import_starts_on_its_date():
    ledger = Desk().ledger
    table = TABLE.replace(";3;", ";1,5;").encode("cp1251")
    ledger.import_specification("c", ("spec.csv", table), date="2026-02-01")
    assert ledger.show("c").monthly_total == Decimal("0.53")
    assert ledger.show("c", as_of="2026-01-31").rows == []


def test_exported_text_stays_text():
    ledger = Desk().ledger
    ledger.import_specification("c", ("s.csv", TABLE.replace("Стойка", "=1+1").encode()), by="@я")
    for data in (ledger.export("c", "csv"), ledger.export_history("c", "csv")):
        cells = list(csv.reader(io.StringIO(data.decode("utf-8-sig"))))[1]
        assert "'=1+1" in cells
        assert not any(cell.startswith(("=", "@")) for cell in cells)
    for data in (ledger.export("c", "xlsx"), ledger.export_history("c", "xlsx")):
        row = openpyxl.load_workbook(io.BytesIO(data)).active[2]
        assert {cell.data_type for cell in row if cell.value == "=1+1"} == {"s"}


def test_lists_come_in_pages(database_url):
    desk = Desk()
    desk.applied(*VELTARIS)
    desk.send(CONTRACT, contract="другой", by="анна")
    ledger = desk.ledger
    page = ledger.documents("c", limit=3)
    rest = ledger.documents("c", before=page[-1].id)
    assert [found.filename for found in page + rest] == [paper.name for paper in VELTARIS[::-1]]
    last = ledger.history("c", limit=4)
    assert ledger.history("c", before=last[0].number) + last == ledger.history("c")
    assert [found.name for found in ledger.contracts(limit=1)] == ["другой"]
    (older,) = ledger.contracts(before="другой")
    assert (older.name, older.applied, older.held, older.open_questions) == ("c", 5, 0, 1)
    assert ledger.documents(limit=1)[0].received_by == "анна"
    for page in ({"limit": -1}, {"before": 2**63}):
        with pytest.raises(ConfigurationError, match="negative or too large"):
            ledger.history("c", **page)


def test_a_document_that_does_not_fit_is_refused_and_never_cut():
    desk = Desk(config=ControlLayerConfig(total_tokens=20_000))
    long = Paper("long.txt", CONTRACT.text + "Прочие условия договора.\n" * 5_000, CONTRACT.reply)
    outcome = desk.send(long)
    assert (outcome.status, desk.prompts, desk.rows()) == ("failed", [], [])
    assert outcome.reasons[0].startswith("The model gave no proposal (the document or")
    assert "never cut" in outcome.reasons[1]
    over = Desk(config=ControlLayerConfig(max_input_chars=100)).send(CONTRACT, contract="d")
    assert over.reasons[0].startswith("The model gave no proposal (the document or")


def test_an_unstorable_reply_is_kept_all_the_same(database_url):
    desk = Desk()
    outcome = desk.send(Paper("a.txt", CONTRACT.text, "\0\ud800 нет"))
    assert outcome.status == "failed"
    assert desk.ledger.calls(outcome.document_id)[0]["attempts"][0]["reply"].endswith(" нет")


def test_bad_input_is_named_and_stores_nothing():
    desk = Desk()
    with pytest.raises(ControlLayerError, match=r"no text|empty"):
        desk.send(CONTRACT, file=("blank.txt", b" \n"))
    with pytest.raises(ConfigurationError, match="name"):
        desk.send(CONTRACT, contract=" ")
    with pytest.raises(ConfigurationError, match="not a date"):
        desk.send(CONTRACT, date="31.02.2026")
    with pytest.raises(ConfigurationError, match="one of: pending, applied, held"):
        desk.ledger.documents(status="waiting")
    with pytest.raises(NotFoundError):
        desk.ledger.show("c")
    with pytest.raises(NotFoundError):
        desk.ledger.undo("%")
    assert desk.ledger.contracts() == []


def test_a_registry_without_the_checks_is_refused():
    Desk().applied(CONTRACT)
    with pytest.raises(ConfigurationError, match="ROLES"):
        Ledger(registry=Registry())


def test_labels_may_write_their_dates_day_first(tmp_path):
    folder = shutil.copytree(SAMPLES / "01-veltaris", tmp_path / "01-veltaris")
    for label in folder.glob("*.json"):
        dotted = re.sub(r'"(\d{4})-(\d\d)-(\d\d)"', r'"\3.\2.\1"', label.read_text("utf-8"))
        label.write_text(dotted, "utf-8")
    cases = list(chain_cases("diff", folder))
    assert cases == list(chain_cases("diff", SAMPLES / "01-veltaris"))
    assert cases[0].variables["date"] == "2026-02-18"


def test_a_fork_of_the_prompt_keeps_the_checks():
    desk = Desk()
    desk.applied(CONTRACT)
    registry = desk.ledger.registry
    fork = registry.edit(
        "diff", "List the changes.\n## Input\n{document_text}", schema=None, examples=[]
    )
    registry.activate(fork.id)
    desk.ledger.reject(desk.held(FIRST.but(source_quote="этого в документе нет")))
    desk.applied(FIRST)
    assert desk.ledger.history("c")[-1].prompt_version == fork.id


@pytest.mark.parametrize("role", [role.name for role in ROLES])
def test_a_default_prompt_is_whole_and_its_examples_pass_the_checks(role):
    registry = Desk().ledger.registry
    assert registry.lint(role).warnings == []
    assert "<!--" not in registry.active(role).body
    assert list(chain_cases(role, None))
    for given, reply in registry.active(role).examples:
        proposal, rows = Proposal.from_dict(reply), parse_spec(given["spec_current"])
        case = Case(role, given["document_text"], rows, proposal, Terms())
        assert case.objections() == []
