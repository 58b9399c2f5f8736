import json
import sys
from pathlib import Path

import pytest
from command import control_layer
from ledger_kit import CHAINS, VELTARIS, Desk, Paper, chain, racks

from control_layer.contracts import Ledger

CONTRACT, FIRST = VELTARIS[:2]


def contract(*arguments, status=0, env=None):
    finished = control_layer("contract", *arguments, env=env)
    assert finished.status == status, finished.stderr
    return finished


@pytest.fixture
def desk():
    desk = Desk()
    desk.applied(CONTRACT)
    return desk


@pytest.fixture
def apply(upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.openai_url)

    def send(paper, *options, status=0):
        upstream.script(json.dumps(paper.reply))
        Path(paper.name).write_bytes(paper.file[1])
        return contract("apply", "c", paper.name, "--model", "openai:m", *options, status=status)

    return send


def test_apply_show_and_history(apply):
    first = apply(CONTRACT, "--json").json
    assert (first["status"], first["ops"]) == ("applied", CONTRACT.reply["ops"])
    assert "4 -> 7.5" in apply(FIRST, "--dry-run").stdout
    assert apply(FIRST, "--date", "18.02.2026", "--json").json["status"] == "applied"
    assert apply(FIRST, "--json").json["status"] == "duplicate"
    assert contract("show", "c", "--json").json["rows"] == FIRST.spec_after
    assert "Monthly total: 233600.00" in contract("show", "c", "--as-of", "2026-02-28").stdout
    events = contract("history", "c", "--json").json
    assert len(events) == 7
    assert all(e["prompt_version"] and e["audit_id"] and e["source_quote"] for e in events)
    assert control_layer("audit", "show", events[0]["audit_id"]).status == 0


def test_a_failed_document_exits_with_1_and_keeps_its_replies(apply):
    failed = apply(Paper("a.txt", CONTRACT.text, "Не могу."), "--json", status=1).json
    assert failed["status"] == "failed"
    stored = contract("document", failed["document_id"], "--original", "b.txt", "--json").json
    assert len(stored["calls"][0]["attempts"]) == 3
    assert Path("b.txt").read_bytes() == CONTRACT.file[1]


def test_the_queue_has_only_the_reasons_that_still_hold(desk):
    twin = desk.applied(racks(1, "2026-03-01", 4))
    assert "already applied" in str(desk.send(racks(1, "2026-04-01", 5)).reasons)
    desk.ledger.undo(twin)
    (listed,) = contract("review", "--json").json["documents"]
    assert "number_taken" not in [it["code"] for it in listed["reason_codes"]]


def test_a_held_document_is_reviewed_corrected_and_undone(desk, apply):
    held = apply(FIRST.but(target_id="r99"), "--json").json
    short = held["document_id"][:8]
    assert held["status"] == "held"
    assert "1 waiting document" in contract("show", "c").stderr
    assert short in contract("review").stdout
    assert "r99" in contract("review", short).stdout
    assert "cannot be applied" in contract("approve", short, status=1).stderr
    Path("editor.py").write_text(
        "import sys, pathlib\nfile = pathlib.Path(sys.argv[1])\n"
        "file.write_bytes(file.read_bytes().replace(b'r99', b'r1'))"
    )
    contract(
        "approve", short, "--edit", "--by", "анна", env={"VISUAL": f"{sys.executable} editor.py"}
    )
    assert desk.rows() == FIRST.spec_after
    assert "анна" in contract("list", "c").stdout
    assert contract("undo", short, "--json").json["status"] == "undone"
    assert "undoes event" in contract("history", "c").stdout
    assert desk.rows() == CONTRACT.spec_after


def test_approving_reads_the_document_that_waited(desk, apply):
    held = desk.held(FIRST.unsure)
    assert apply(VELTARIS[2], "--json").json["status"] == "pending"
    assert "Not counted" not in contract("approve", held, "--model", "openai:m").stderr
    assert desk.rows() == VELTARIS[2].spec_after


def test_reject_and_approve_from_a_file(desk):
    assert contract("reject", desk.held(FIRST.unsure), "--json").json["status"] == "rejected"
    Path("ops.json").write_text(json.dumps(FIRST.reply, ensure_ascii=False), "utf-16")
    contract("approve", desk.held(FIRST.but(target_id="r99")), "--ops", "ops.json")
    assert desk.rows() == FIRST.spec_after


def test_questions_are_answered_or_dismissed():
    desk = Desk()
    desk.applied(*chain("04-harrowmere")[:3])
    port, firewall = (found["id"] for found in contract("review", "c", "--json").json["questions"])
    contract("resolve", port, "--row", "r3", "--set", "unit_price=380", status=2)
    contract("resolve", port, "--row", "r3", "--set", "unit_price=380", "--date", "2026-09-01")
    assert contract("resolve", firewall, "--dismiss", "--json").json["status"] == "dismissed"
    assert (desk.rows()[2]["unit_price"], desk.ledger.questions()) == ("380.00", [])


def test_export_then_import(desk):
    contract("export", "c", "Спецификация.xlsx")
    contract("import", "копия", "Спецификация.xlsx", "--currency", "RUB", "--vat", "excluded")
    assert desk.rows(contract="копия") == CONTRACT.spec_after
    assert [found["name"] for found in contract("list", "--json").json] == ["копия", "c"]


def test_an_export_overwrites_a_file_only_when_told_to(desk):
    Path("out.csv").write_text("моя работа", "utf-8")
    assert "--replace" in contract("export", "c", "out.csv", status=1).stderr
    assert Path("out.csv").read_text("utf-8") == "моя работа"
    contract("export", "c", "out.csv", "--replace")
    assert Path("out.csv").read_bytes() == desk.ledger.export("c", "csv")


def test_refusals_and_wrong_usage():
    assert contract("show", "none", "--json", status=1).json["error"]["code"] == "not_found"
    assert "not a date" in contract("show", "c", "--as-of", "вчера", status=2).stderr
    assert ".xlsx" in contract("export", "c", "out.pdf", status=2).stderr
    Path("old.doc").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600))
    assert ".docx" in contract("apply", "c", "old.doc", status=1).stderr


def test_the_demo_is_labelled_and_leaves_a_ledger():
    assert control_layer("demo", "contracts").stdout.startswith("Scripted model.")
    ledger = Ledger()
    for name in CHAINS:
        shown = ledger.show(f"demo-{name[3:]}").to_dict()
        assert shown["rows"] == chain(name)[-1].spec_after
    (misread,) = ledger.documents(status="held")
    assert {found.model for found in ledger.documents()} == {"scripted"}
    ledger.reject(misread.id)
    again = control_layer("demo", "contracts", "--json").json
    assert (again["scripted"], again["documents"]) == (True, [])


def test_the_ledger_follows_the_locale_but_not_in_json(desk):
    russian = {"LANGUAGE": "", "LC_ALL": "", "LC_MESSAGES": "ru_RU.UTF-8", "LANG": "en_US.UTF-8"}
    desk.held(FIRST.unsure)
    shown = contract("show", "c", "--as-of", "28.02.2026", env=russian)
    assert "c на 28.02.2026" in shown.stdout
    assert "Итого в месяц: 233 600,00 ₽" in shown.stdout.replace("\N{NO-BREAK SPACE}", " ")
    assert "1 документ в очереди и 0 открытых вопросов" in shown.stderr
    billed = contract("statement", "02.2026", "--output", "итог.csv", env=russian)
    assert "февраль 2026" in billed.stdout
    assert Path("итог.csv").read_text("utf-8-sig").startswith("Месяц;Договор;")

    Path("empty.txt").touch()
    refused, listed = (
        ("apply", "c", "empty.txt"),
        russian | {"LC_ALL": "C.UTF-8", "LANGUAGE": "de:ru"},
    )
    assert contract(*refused, status=1, env=listed).stderr == "Ошибка: Файл empty.txt пуст.\n"
    as_json = contract(*refused, "--json", status=1, env=russian).json
    assert as_json["error"]["message"] == "empty.txt is empty."
    assert "is empty" in contract(*refused, status=1, env=listed | {"LC_ALL": "C"}).stderr
