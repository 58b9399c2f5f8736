"""The one place that wires the rooms together from the settings."""

from functools import cached_property

from control_layer.contracts import ROLES, Ledger
from control_layer.contracts._scoring import as_a_reply, chain_cases
from control_layer.evals import Case, Evals
from control_layer.evals._bench import Progress
from control_layer.prompts import Registry


class App:
    """Each part is made on first use, and then kept."""

    @cached_property
    def registry(self) -> Registry:
        return Registry(roles=ROLES)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(registry=self.registry)

    def evals(
        self,
        model: str | None = None,
        *,
        concurrency: int = 8,
        on_progress: Progress | None = None,
        by: str | None = None,
    ) -> Evals:
        return Evals(
            self.registry,
            model,
            concurrency=concurrency,
            on_progress=on_progress,
            by=by,
            read_folder=chain_cases,
        )

    def case_from_document(self, document_id: str) -> tuple[str | None, Case]:
        """A reviewed document's role, and the case that it makes."""
        ledger = self.ledger
        case = ledger.golden_case(document_id)
        return ledger.document(document_id).role, Case(
            id=case["id"], variables=case["variables"], expected=as_a_reply(case["expected"])
        )
