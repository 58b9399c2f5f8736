import uuid


def make_a_key(page):
    page.locator("[data-opens=new-key]").click()
    page.locator("[name=name]").fill(f"касса-{uuid.uuid4().int % 10**6}")
    page.keyboard.press("Enter")
    page.locator("#secret").wait_for()


def pages(server):
    _, secret = server.key_store.create("склад", "caller", requests_per_minute=1200)
    server.upstream.script("Готово.")
    asked = {"model": "default", "messages": [{"role": "user", "content": "Есть стойки?"}]}
    server.client(key=secret).post("/v1/chat/completions", json=asked).raise_for_status()
    server.key_store.create("Пётр", "editor")
    server.key_store.revoke("Пётр", by="Мария")
    return [
        "/",
        "/signin",
        "/signin?token=1",
        ("/нет-такой", 404),
        ("/keys?limit=много", 400),
        ("/keys", make_a_key),
    ]
