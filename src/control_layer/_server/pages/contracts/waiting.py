"""What waits for a person, as the heads of the pages count it."""

import itertools

from control_layer._app import App
from control_layer.contracts import Document
from control_layer.contracts._records import UNDECIDED


def waiting_documents(
    app: App, contract: str | None, limit: int, before: str | None = None
) -> list[Document]:
    found = itertools.chain.from_iterable(
        app.ledger.documents(contract, status=status, limit=limit, before=before)
        for status in UNDECIDED
    )
    return sorted(found, key=lambda it: (it.received_at, it.id), reverse=True)[:limit]


def count_waiting(app: App, contract: str | None = None) -> dict[str, int]:
    return app.ledger.count_waiting(contract)
