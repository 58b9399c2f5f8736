"""One search from start to end: which cases it may see, what it tries, and what it says it did."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec

from control_layer._core.errors import ConfigurationError, ControlLayerError, MissingExtraError
from control_layer._language.messages import Message, joined, ngettext
from control_layer.evals._case import Case, example_of, fair_cases, question_key
from control_layer.evals._case_validation import can_be_example
from control_layer.evals._search import examples
from control_layer.evals._search.trials import StoringRunner, Trials
from control_layer.prompts import Version

_FEWEST_TO_SPLIT = 4
_MOST_HELD_OUT = 50
_MOST_IN_POOL = 200
_SHARE_FOR_EXAMPLES = 0.4
_FEWEST_CALLS_FOR_EXAMPLES, _FEWEST_CALLS_FOR_WORDING = 5, 25
_NOTE_CHARS = 2_000
_NO_EXAMPLE = Message(
    "No case can be an example: each is critical, has a history or files, has no answer, "
    "or fails the version's own checks."
)


@dataclass(frozen=True)
class Aim:
    """What may change."""

    budget: int
    max_examples: int
    instructions: bool
    keep_examples: bool
    names_a_rewriter: bool

    def __post_init__(self) -> None:
        if self.budget < 1 or self.max_examples < 1:
            raise ConfigurationError("budget and max_examples are 1 or more.")
        if (self.keep_examples or self.names_a_rewriter) and not self.instructions:
            raise ConfigurationError(
                "Keeping the examples and naming a rewriter are for a search of the wording. "
                "Ask for one with --instructions (`instructions`)."
            )
        if self.instructions and find_spec("gepa") is None:
            raise MissingExtraError("improve")

    def require_budget(self, attempts: int) -> None:
        for_examples = 0 if self.keep_examples else _FEWEST_CALLS_FOR_EXAMPLES + attempts
        fewest = for_examples + (_FEWEST_CALLS_FOR_WORDING + attempts) * self.instructions
        if self.budget < fewest:
            raise ConfigurationError(
                Message(
                    "A budget of {budget} is too small to compare anything. "
                    "This search takes at least {fewest} calls.",
                    budget=self.budget,
                    fewest=fewest,
                )
            )


def split(cases: Sequence[Case], budget: int) -> tuple[list[Case], list[Case]]:
    """The cases to search, and those held out to judge the result.

    Their order is by a hash of the question, so a set that grows holds out much the same ones.
    A small budget judges on fewer of them, but searches the same cases as a large one.
    """
    if len(cases) < _FEWEST_TO_SPLIT:
        raise ConfigurationError(
            Message(
                "Improving takes at least {fewest} cases that are not examples yet.",
                fewest=_FEWEST_TO_SPLIT,
            )
        )
    shuffled = sorted(cases, key=question_key)
    held = min(math.ceil(len(cases) * 0.4), _MOST_HELD_OUT)
    # Cases that differ only in their deps are one question to the model.
    last = question_key(shuffled[held - 1])
    searched = [case for case in shuffled[held:] if question_key(case) != last]
    if len(set(map(question_key, searched))) < 2:
        raise ConfigurationError(
            Message("Improving takes more cases that ask the model different things.")
        )
    return searched, shuffled[: min(held, max(budget // 3, 5))]


def search(
    aim: Aim, trials: Trials, rewriter: StoringRunner, active: Version, cases: Sequence[Case]
) -> Version:
    """`active` with better content, and with notes on how it was found. Raises if none was."""
    aim.require_budget(trials.most_for(active))
    draft, notes, objection = active, [], ""
    if not aim.keep_examples:
        draft, note = _with_examples(aim, trials, active, cases)
        notes.append(note)
    if aim.instructions:
        from control_layer.evals._search.wording import WordingSearch  # needs the extra

        trials.doing = Message("Searching the wording")
        wording = WordingSearch(trials, rewriter, draft)
        draft = replace(draft, body=wording.best(fair_cases(cases, draft)[0]))
        notes.append(wording.note(is_better=draft.body != active.body))
        objection = wording.objection
    if not any(sample.ok for sample in trials.answers):
        last = [
            Message("The last failed with: {cause}", cause=it.message) for it in trials.answers[-1:]
        ]
        said = Message("Nothing was saved: no call gave a valid answer.")
        raise ControlLayerError(joined([said, *last], " "))
    if draft == active:
        said = ngettext(
            "Nothing better was found in {count:,} call.",
            "Nothing better was found in {count:,} calls.",
            trials.spent,
        )
        raise ControlLayerError(joined(filter(None, [said, *notes, objection]), " "))
    return replace(draft, notes=joined(notes, "\n"))


def _with_examples(
    aim: Aim, trials: Trials, active: Version, cases: Sequence[Case]
) -> tuple[Version, str]:
    half = max(len(cases) // 2, len(cases) - _MOST_IN_POOL)
    # A case that is an example goes unscored, so a critical one must not become one.
    usable = can_be_example(active, trials.runner.prompts.role(active.role))
    pool = [c for c in cases[half:] if not c.critical and c.expected is not None and usable(c)]
    if not pool:
        if aim.instructions:
            return active, _NO_EXAMPLE
        raise ConfigurationError(
            joined([_NO_EXAMPLE, Message("To search the wording, give --instructions.")], " ")
        )
    trials.doing = Message("Searching for examples")
    trials.seen |= {case.id: case for case in pool}
    budget = int(aim.budget * _SHARE_FOR_EXAMPLES) if aim.instructions else aim.budget
    sets = examples.candidates(pool, aim.max_examples, budget, trials.scorer)
    drafts = [replace(active, examples=list(map(example_of, it))) for it in sets]
    # The version's own examples race too, so that worse ones never replace them.
    won, met = examples.race(
        trials, drafts + [active] * bool(active.examples), cases[:half], budget
    )
    if won == len(sets):
        return active, ngettext(
            "No set of examples beat the version's own, on {count:,} case.",
            "No set of examples beat the version's own, on {count:,} cases.",
            met,
        )
    ids = ", ".join(case.id for case in sets[won])[:_NOTE_CHARS]
    note = ngettext(
        "Examples found by search, among {sets} on {count:,} case: {ids}.",
        "Examples found by search, among {sets} on {count:,} cases: {ids}.",
        met,
        sets=ngettext("{count:,} set", "{count:,} sets", len(sets)),
        ids=ids,
    )
    if active.examples:
        replaced = ngettext(
            "They replace the version's own {count:,} example.",
            "They replace the version's own {count:,} examples.",
            len(active.examples),
        )
        note = joined([note, replaced], " ")
    return drafts[won], note
