"""Advice on a prompt. None of it stops a version from being stored."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from control_layer._core.checks.rules import CheckContext
from control_layer._core.model import DEFAULT_ENCODING
from control_layer._core.prompt.outline import outline
from control_layer._core.prompt.prompt import Prompt
from control_layer._core.prompt.template import (
    CONTRACT_TITLE,
    EXAMPLES_TITLE,
    INPUT_TITLE,
    INPUT_VARIABLE,
    SECTION_ORDER,
    STANDARD_SECTIONS,
    Section,
    placeholders,
    sections,
)
from control_layer._core.reply.repair_words import repair_words
from control_layer._core.values import as_text
from control_layer._language.messages import Message, joined
from control_layer._models.tokens import TokenBudget
from control_layer.prompts._content import Draft, compile_draft
from control_layer.prompts._role import Role
from control_layer.prompts._starter import in_words, unwritten


@dataclass(frozen=True)
class LintReport:
    warnings: list[str]
    tokens: dict[str, int]
    """By section, with the schema's fields and the examples counted in theirs."""


def lint(draft: Draft, role: Role) -> LintReport:
    parts = sections(draft.body)
    warnings = list(_structure(parts))
    if hinted := unwritten(draft.body):
        warnings.append(
            Message("The starter's hints are still in: {sections}.", sections=joined(hinted))
        )
    warnings += [*_placeholders(parts, role), *example_faults(draft, role)]
    if not draft.examples:
        warnings.append(Message("There are no examples. Two or three do more than any rule."))
    if role.scorer and "scoring" in draft.settings:
        warnings.append(
            Message("The setting scoring has no effect: the role has its own scorer in code.")
        )
    return LintReport(warnings, _tokens(parts, compile_draft(draft)))


def _structure(parts: list[Section]) -> Iterator[str]:
    titles = [section.title for section in parts]
    if missing := [title for title in STANDARD_SECTIONS if title not in titles]:
        yield Message("Missing sections: {sections}.", sections=joined(map(in_words, missing)))
    present = [title for title in titles if title in SECTION_ORDER]
    for first, second in itertools.pairwise(present):
        if SECTION_ORDER.index(second) < SECTION_ORDER.index(first):
            yield Message(
                "Sections out of order: '{second}' belongs before '{first}'.",
                second=in_words(second),
                first=in_words(first),
            )


def _placeholders(parts: list[Section], role: Role) -> Iterator[str]:
    for section in parts:
        for name in placeholders(section.heading + section.text):
            if section.title != INPUT_TITLE:
                yield Message(
                    "The placeholder {{{name}}} is in the static part, where it defeats prompt "
                    "caches and gives data the weight of instructions. Move it under '## Input'.",
                    name=name,
                )
            if role.variables is not None and name not in (*role.variables, INPUT_VARIABLE):
                yield Message("The role does not supply the placeholder {{{name}}}.", name=name)


def example_faults(draft: Draft, role: Role) -> Iterator[str]:
    prompt = compile_draft(draft, role.checks)
    for number, (given, reply) in enumerate(draft.examples, 1):
        if isinstance(given, Mapping):
            sources = CheckContext(variables={name: as_text(v) for name, v in given.items()})
        else:
            sources = CheckContext(given)
        verdict = prompt.judge(as_text(reply), "stop", sources)
        if not verdict.passed:
            yield Message(
                "Example {number} fails the version's own schema or checks: {why}",
                number=number,
                why=verdict.message,
            )
        elif verdict.repairs:
            yield Message(
                "Example {number} passes only after repair: {repairs}.",
                number=number,
                repairs=repair_words(verdict.repairs),
            )


def _tokens(parts: list[Section], prompt: Prompt) -> dict[str, int]:
    count = TokenBudget(1, DEFAULT_ENCODING).count
    tokens: Counter[str] = Counter()
    for section in parts:
        tokens[section.title or "opening"] += count(section.heading + section.text)
    tokens[CONTRACT_TITLE] += count(outline(prompt.shape))
    tokens[EXAMPLES_TITLE] += sum(count(turn["content"]) for turn in prompt.builder.examples)
    return dict(+tokens)
