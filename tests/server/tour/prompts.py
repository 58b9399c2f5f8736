from page_parts import Desk, clerk, orders, with_packs
from playwright.sync_api import expect
from server_api import Api


def pages(server):
    desk = Desk(server)
    registry, role, first = desk.registry, desk.role, desk.first.id
    second = desk.edit(with_packs(), "упаковки", settings={"temperature": 0}, notes="Упаковки").id
    registry.activate(second, note="Меньше ошибок", by="admin")
    needy = desk.edit("Ответь отделу {отдел}.", "с отделом", schema=None, examples=[]).id
    desk.golden.add(role, orders(1, 1))
    server.upstream.script(clerk)
    api = Api(server)
    api.finished(api.post("/api/evals", 202, version=second))
    hinted = registry.create(f"{role}-заготовка", "начало", "## Задача\n(Напишите здесь: что.)")

    def linted(page):
        expect(page.locator("[data-fields]")).to_be_visible()

    def tried(page):
        server.upstream.script("Сорок", '```json\n{"item": "диски", "count": 40}\n```')
        page.locator("#question textarea").fill("Нужны диски")
        page.locator("#try").click()
        expect(page.locator(".attempt")).to_have_count(2)

    return [
        "/prompts",
        (f"/prompts/{first}/edit", tried),
        f"/prompts/roles/{role}",
        f"/prompts/roles/{role}/history",
        f"/prompts/roles/{role}/rollback",
        f"/prompts/{second}",
        f"/prompts/{hinted.id}",
        f"/prompts/{needy}/activate",
        f"/prompts/diff?v={first}&v={second}",
        ("/prompts/new", linted),
    ]
