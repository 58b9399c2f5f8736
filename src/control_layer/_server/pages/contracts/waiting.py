"""What waits for a person, as the heads of the pages count it."""

from control_layer._app import App


def count_waiting(app: App, contract: str | None = None) -> dict[str, int]:
    return app.ledger.count_waiting(contract)
