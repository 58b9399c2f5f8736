from billing_kit import Books, add, provision, update
from forms.documents import new_pdf, write_pdf
from ledger_kit import VELTARIS, Desk, Paper, racks

from control_layer._server.pages.rendering import url

NAME = "ЦОД-14/26"


def preview(page):
    page.locator("[formaction$=preview]").click()
    page.wait_for_selector("#answer section")


def pages(server):
    desk, books = Desk(database_url=server.database_url), Books(database_url=server.database_url)

    def send(paper, name, contract=NAME, **more):
        named = Paper(name, paper.text, paper.reply)
        sent = desk.send(named, contract=contract, by="бухгалтерия", **more)
        return url("contracts", "documents", sent.document_id)

    applied = send(VELTARIS[0], "Договор")
    send(VELTARIS[1], "Соглашение № 1")
    held = send(VELTARIS[2].but(2, fields={"unit_price": "25100.00"}), "Соглашение № 2")
    send(VELTARIS[3], "Соглашение № 3")

    books.enter(
        add("Стойка", "3", "85000.00", "2020-01-01", unit="стойка", site="Зал А"),
        add("Канал", "1", "1200.50", "2020-01-01", ends_on="2090-12-31"),
        add("Электричество", "1", "7.125", "2020-01-01", "usage", unit="кВт·ч"),
        provision("DISCOUNT", "2020-01-01", percent="7.5", until="2089-06-30"),
        provision(
            "INDEXATION", f"{desk.ledger.contract(NAME).created_at.year - 1}-01-01", percent="5"
        ),
        contract="Аренда стоек",
    )
    books.enter(update("r1", "2090-03-01", quantity="5"), contract="Аренда стоек")
    question = books.ledger.questions("Аренда стоек")[-1]
    paper = racks(1, "2026-03-01", 4)
    differing = send(
        paper.but(fields={"quantity": "6"}), "Два прочтения", "Аренда стоек", second=[paper.reply]
    )
    write_pdf(pdf := new_pdf(), "Скан договора")
    file = ("Скан", bytes(pdf.output()))
    failed = send(Paper("", "Скан договора", "Не знаю"), "", "Без спецификации", file=file)
    return [
        "/contracts",
        "/contracts/queue",
        f"{failed}/pages/1",
        "/contracts/questions",
        *(url("contracts", tab, contract="Аренда стоек") for tab in ("specification", "history")),
        url("contracts", "documents", contract=NAME),
        url("contracts", "export", contract=NAME, format="csv"),
        *(
            held,
            (f"{held}/correct", preview),
            f"{failed}/replies",
            f"{held}/next",
            applied,
            differing,
            failed,
        ),
        url("contracts", "questions", question.id, percent=5),
    ]
