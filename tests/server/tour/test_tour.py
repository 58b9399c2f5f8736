# ruff: noqa: F811
"""Every page, in both languages and at both widths: axe-core, overflow, and English in Russian.

Each other module here has `pages(server)`, which stores Russian data and lists what shows it. A
stop is an address, `(address, status)` for an error, or `(address, act)`, where `act(page)` brings
up what only a form's answer shows. With SCREENSHOTS=FOLDER, the Russian pages are saved there.
"""

import os
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote

import pytest
from browser import chromium, page, sign_in  # noqa: F401
from fastapi.routing import iter_route_contexts
from page_parts import server  # noqa: F401
from paths import ROOT

from control_layer._server.fastapi_app import create_fastapi_app

HERE = Path(__file__).parent
PARTS = sorted(file.stem for file in HERE.glob("*.py") if not file.name.startswith("test_"))
AXE = ROOT / ".cache/node/clients/node_modules/axe-core/axe.min.js"
# The other rules give the same at any width.
OF_LAYOUT = ["scrollable-region-focusable", "link-name", "button-name", "label"]
NAMES = re.compile(
    r"\b(?:control-layer|API|CSV|DOCX?|Excel|F1|HTML|JSONL?|JSON Schema|Markdown|OD[ST]|PDF|Redis"
    r"|OpenDocument|cp1251|RUB|RTF|UTC|UTF-8|Word|XLSX?|ZIP|Ctrl|Enter"
    r"|[0-9a-f]{8}[0-9a-f-]*)\b(?! Schema)"
)
# `/docs` is Swagger UI's own page, which is in English.
NOT_OUR_PAGES = ("/api/", "/docs", "/openapi.json", "/static", "/language/")


@pytest.fixture(scope="module")
def checks():
    if not AXE.exists():
        pytest.skip("axe-core is not installed: see install_programs in .ci/run")
    return f"{AXE.read_text('utf-8')}\n{(HERE / 'checks.js').read_text('utf-8')}"


@pytest.fixture(scope="module")
def stops(server):
    """A part's stops as (address, status, act, the responses on the way to it)."""
    admin = server.client("admin")

    def planned(stop):
        address, more = (stop, 200) if isinstance(stop, str) else stop
        status, act = (200, more) if callable(more) else (more, None)
        answer = admin.get(address, headers={"accept": "text/html"}, follow_redirects=True)
        assert answer.status_code == status, address
        return address, status, act, [*answer.history, answer]

    return cache(lambda part: [*map(planned, import_module(f"server.tour.{part}").pages(server))])


def faults_of(page, checks, language, picture=None):
    page.evaluate(checks)
    found = []
    if language == "ru":
        latin = page.evaluate("tour.latinText()")
        found += [
            f"English: {it[:200]}" for it in latin if re.search("[A-Za-z]{2}", NAMES.sub("", it))
        ]
    for width, rules in ((1280, None), (375, OF_LAYOUT)):
        page.set_viewport_size({"width": width, "height": 800})
        if picture and language == "ru" and (folder := os.environ.get("SCREENSHOTS")):
            page.screenshot(path=Path(folder, f"{picture}-{width}.png"), full_page=True)
        found += [f"{width} px, {it}" for it in page.evaluate("it => tour.faults(it)", rules)]
    return found


@pytest.mark.parametrize("language", ["ru", "en"])
@pytest.mark.parametrize("part", PARTS)
def test_each_page_is_accessible_and_in_its_language(page, server, checks, stops, part, language):
    sign_in(page, server, path=f"/language/{language}?next=/signin")
    found = {}
    for number, (address, status, act, answers) in enumerate(stops(part)):
        if not answers[-1].headers["content-type"].startswith("text/html"):
            continue
        page.goto(server.url + address)
        if status != 200:
            page.refusals.append(status)
        if act:
            act(page)
        assert page.locator("html").get_attribute("lang") == language
        for fault in faults_of(page, checks, language, f"{part}-{number:02}"):
            found.setdefault(fault, unquote(address))
    if found:
        pytest.fail("\n".join(f"{where}: {fault}" for fault, where in found.items()), False)


def test_the_tour_leaves_out_no_route(stops):
    routes = [
        route
        for route in iter_route_contexts(create_fastapi_app().routes)
        if "GET" in (route.methods or ()) and not route.path.startswith(NOT_OUR_PAGES)
    ]
    answers = [it for part in PARTS for *_, way in stops(part) for it in way if not it.is_error]
    visited = {next(r.path for r in routes if r.path_regex.match(it.url.path)) for it in answers}
    assert len(routes) > 20
    left_out = sorted({route.path for route in routes} - visited)
    assert not left_out, "\n".join(left_out)


def test_the_checks_find_what_they_are_for(page, server, checks):
    page.goto(f"{server.url}/language/ru?next=/signin")
    page.evaluate("""() => {
        document.querySelector("main").insertAdjacentHTML("beforeend", `
            <p title="A hint">Файл CSV, <code>code</code>, <b translate="no">Name</b></p>
            <p hidden>Ещё one word</p>
            <p class="nowrap">${"широко ".repeat(10)}</p>
            <div role="tablist">
              <button role="tab" aria-selected="true" aria-controls="a">А</button>
              <button role="tab" aria-controls="b">Б</button>
            </div>
            <div id="a"></div><div id="b" hidden><input></div>
            <dialog><button></button><p id="pale">Бледно</p></dialog>`);
        document.getElementById("pale").style.color = "#ddd";
    }""")
    found = [fault.partition(":")[0] for fault in faults_of(page, checks, "ru")]
    assert sorted(found) == [
        *("1280 px, button-name (1)", "1280 px, color-contrast (1)", "1280 px, label (1)"),
        *["375 px, button-name (1)", "375 px, label (1)"],
        *["375 px, overflow"] * 2,
        *["English"] * 2,
    ]
