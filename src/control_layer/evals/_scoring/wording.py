"""What the command and the pages both say of how a run was scored."""

from collections.abc import Mapping
from typing import Any

from control_layer._language.messages import Message


def judge_in_words(figures: Mapping[str, Any]) -> str:
    if not (judge := figures.get("judge")):
        return ""
    if not judge["own_labels"]:
        return Message("No case has a label, so the judge was not tried on known answers.")
    own = {"passed": judge["own_labels_passed"], "own": judge["own_labels"]}
    if not (others := judge["other_labels"]):
        return Message("The judge passed {passed} of {own} labels.", **own)
    return Message(
        "The judge passed {passed} of {own} labels, "
        "and refused {refused} of {others} that were taken from another case.",
        refused=others - judge["other_labels_passed"],
        others=others,
        **own,
    )


def set_aside(run: Mapping[str, Any]) -> str:
    if not (own := run["scorer"].get("instead_of")):
        return ""
    return Message(
        "Version {version} asks for {scoring}, which counts once it is active: "
        "the two sides of a comparison are scored alike.",
        version=run["version_id"][:8],
        scoring=own,
    )
