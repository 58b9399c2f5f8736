"""A comparison, as the `verdict` macro shows it."""

from control_layer._language.messages import Message
from control_layer._server.pages.plots import Axis
from control_layer.evals._comparison import (
    RESUME,
    Comparison,
    refusal,
    trade_in_words,
    what_both_lack,
)
from control_layer.evals._scoring.wording import judge_in_words, set_aside

_NARROWEST_SCALE = 0.02


class Verdict:
    def __init__(self, comparison: Comparison) -> None:
        self.report = comparison.to_dict()
        self.explanation = comparison.explanation
        self.trouble = comparison.old.trouble or comparison.new.trouble
        """It may be a provider's own words, so it stands apart."""
        if not comparison.complete:
            self.explanation = Message(
                "So far {lacks}. {advice}", lacks=what_both_lack(comparison), advice=RESUME
            )
        old, new = self.report["old"], self.report["new"]
        self.notes = [
            trade_in_words(self.report),
            set_aside(old),
            set_aside(new),
            judge_in_words(new),
        ]
        reach = max(_NARROWEST_SCALE, *map(abs, (comparison.difference, *self.report["interval"])))
        self.axis = Axis.around(-reach, reach)
        self.passes = not refusal(comparison, accept_unclear=False)
        self.refusal = refusal(comparison, accept_unclear=True)
        """Why not even one who accepts an unclear gain may promote."""
