import json
import random
from datetime import UTC, datetime, timedelta

from upstream import Status

from control_layer.prompts import Registry

MODES = ["none", "schema_violation", "timeout", "provider_error", "refusal", "rate_limited"]


def made_up_lines(version):
    chance, now = random.Random(0), datetime.now(UTC)
    for number in range(300):
        mode = chance.choices(MODES, [85, 5, 4, 3, 2, 1])[0]
        line = {
            "audit_id": f"{chance.getrandbits(128):032x}",
            "timestamp": (now - timedelta(minutes=4 * number)).isoformat(),
            "request_id": f"{number // 2:012}",
            "event": "attempt",
            "model": "большая",
            "prompt_version": chance.choice([version, None]),
            "user": chance.choice(["биллинг", "поддержка"]),
            "passed": mode == "none",
            "failure_mode": mode,
            "latency_ms": chance.lognormvariate(7, 0.4),
            "input_tokens": chance.randrange(900, 2000),
            "cost": f"0.000{chance.randrange(1000)}",
        }
        if mode != "none" and number % 3:
            yield line | {"final": False}
            line |= {"event": "fallback", "model": "своя", "passed": True, "failure_mode": "none"}
            line |= {"cost": None, "other_costs": {"RUB": "0.42"}}
        yield line


def pages(server):
    schema = {"type": "object", "required": ["тема"]}
    version = Registry(server.database_url).create(
        "обращения", "первая", "Определи тему обращения.", schema=schema, by="Мария"
    )
    with (server.folder / ".control-layer" / "audit.jsonl").open("a") as log:
        log.writelines(json.dumps(line) + "\n" for line in made_up_lines(version.id))
    server.upstream.script(Status(500), "Не знаю", '```json\n{"тема": "оплата"}\n```')
    asked = {"model": "prompt:обращения", "messages": [{"role": "user", "content": "Где счёт?"}]}
    reply = server.client("caller").post("/v1/chat/completions", json=asked).raise_for_status()
    return [
        "/calls",
        "/calls/list?model=большая&limit=8",
        "/calls?first=31.02.2026",
        "/calls/find?id=000000000001",
        f"/calls/{reply.json()['id']}",
    ]
