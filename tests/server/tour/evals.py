"""Golden sets, runs, comparisons and jobs."""

import json
import time

from page_parts import BODY, SCHEMA, Desk, clerk, orders, with_packs
from playwright.sync_api import expect
from upstream import Status

from control_layer.evals import Case


def pages(server):
    desk, admin = Desk(server), server.client("admin")
    role, golden = "заявки", "/evals/golden/заявки"
    first = desk.registry.create(role, "базовый", BODY, schema=SCHEMA)

    def done(path, **given):
        job = admin.post(f"/api/evals{path}", json=given).json()
        while not job["finished_at"]:
            time.sleep(0.05)
            job = admin.get(f"/api/jobs/{job['id']}").json()
        return job

    cases = orders(in_packs=2, plain=1)
    chat = [{"role": "user", "content": "Что на складе?"}, {"role": "assistant", "content": "Всё."}]
    wanted = {"item": "диски", "count": 1}
    desk.golden.add(role, cases[:3])
    refused = done("/improve", role=role)
    more = [
        Case(id="повтор", input=cases[0].input.upper(), expected=cases[0].expected),
        Case(id="переписка", input="Нужно: диски, 1", history=chat, expected=wanted, critical=True),
        Case(id="опечатка", input="Нужно: стойки, 2", expected={"iten": "стойки", "count": 2}),
    ]
    desk.golden.add(role, [cases[3], *more])
    server.upstream.script(lambda it: "Не знаю" if "стойки, 2" in it.prompt else clerk(it))
    promotion = done("/promote", version=desk.edit(with_packs(), "упаковки", first).id)
    server.upstream.script(Status(401, {"error": {"message": "Нет денег на счёте"}}))
    stopped = done("/compare", old=first.id, new=desk.edit("Ответь.", "краткий", first).id)
    server.upstream.script(clerk)
    old, _ = promotion["result"]["runs"]

    def answered(page, form):
        page.locator(f"{form} button.primary").click()
        expect(page.locator("[name=accepted]")).to_be_visible()
        page.refusals.append(409)

    def mistype(page):
        page.locator("[name=expected]").fill(json.dumps({"itme": "диски"}, ensure_ascii=False))
        answered(page, "[data-draft]")
        page.evaluate("addEventListener('pagehide', () => localStorage.clear())")

    def upload(page):
        sheet = "вход;эталон.item;цена\nНужны диски;диски;5".encode()
        page.locator("[data-opens=import]").click()
        page.locator("[name=file]").set_input_files(
            {"name": "заказы.csv", "mimeType": "text/csv", "buffer": sheet}
        )
        answered(page, "#import")

    return [
        "/evals",
        (golden, upload),
        (f"{golden}/case?id=переписка", mistype),
        f"/evals/roles/{role}",
        f"/evals/runs/{old}",
        f"/evals/jobs/{promotion['id']}",
        f"/evals/pair?v={old}&v={stopped['result']['runs'][1]}",
        f"/evals/jobs/{refused['id']}",
        f"/jobs/{refused['id']}",
        f"/jobs/{refused['id']}/progress",
    ]
