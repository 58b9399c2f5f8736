"""What to tell a model whose reply was rejected."""

from collections import Counter
from dataclasses import dataclass

from control_layer._core.results import ValidationResult

_MAX_PROBLEMS = 20
_MAX_PROBLEM_CHARS = 500


@dataclass(frozen=True, slots=True)
class Correction:
    text: str = ""
    rejected_reply: str = ""
    """Shown to the model as its own turn. Without it the request is a fresh one."""


NO_CORRECTION = Correction()
BE_SHORTER = Correction("An earlier answer took too long. Give a much shorter answer.")


class Corrector:
    """Words the corrections for one model in one call.

    A small model that is shown its bad reply repeats it, so a fresh request comes first. A form
    that has followed a reply once does not follow the same reply again.
    """

    def __init__(self) -> None:
        self._times_seen: Counter[str] = Counter()

    def after(self, reply: str, verdict: ValidationResult) -> list[Correction]:
        """Corrections in order of preference; the first that fits the budget is sent."""
        answer = verdict.text or reply.strip()
        self._times_seen[answer] += 1
        times = self._times_seen[answer]
        problems = [str(problem) for problem in verdict.problems] or [verdict.message]
        listed = "".join(f"\n- {text[:_MAX_PROBLEM_CHARS]}" for text in problems[:_MAX_PROBLEMS])
        if times == 1:
            return [Correction(f"An earlier answer was rejected. Avoid these errors:{listed}")]
        insistent = Correction(
            f"The same wrong answer came {times} times. Start over, and write a different one "
            f"that has none of these errors:{listed}"
        )
        if times == 2 and answer:
            shown = f"That answer was rejected:{listed}\nWrite the whole answer again, corrected."
            return [Correction(shown, answer), insistent]
        return [insistent]
