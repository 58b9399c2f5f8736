"""What marks the start and the end of reasoning: think tags and harmony tokens."""

import re

from control_layer._core.patterns import lazy_regex

_TAG = r"(?i:think|thinking|thoughts?|reasoning|seed:think|scratch[_-]?pad|inner_monologue)"
_ATTRIBUTES = r"""(?:\s{1,8}[\w:-]{1,40}=(?:"[^"\n]{0,200}"|'[^'\n]{0,200}'|[\w.-]{1,40})){0,8}"""
_MARKER = (
    rf"(?P<open><{_TAG}{_ATTRIBUTES}\s?>|\[THINK\]|◁think▷)"
    rf"|(?P<close></{_TAG}\s?>|\[/THINK\]|◁/think▷)"
    r"|(?:<\|start\|>[^<]{0,80})?(?:<\|channel\|>\s?|\A(?=final|analysis))"
    r"(?P<channel>(?>final|analysis|commentary|[a-z]++))"
    r"(?:(?:[^<\n]|<\|constrain\|>){0,120}+<\|message\|>|(?<=\|>analysis)|(?<=\|>commentary)"
    # A model may leave out <|message|>, and the header then runs into the answer.
    r"|(?:(?<=\|>final)|(?<=\|> final))(?: ?<\|constrain\|> ?(?i:json)| ?json(?=\s?[{\[])|:)?)"
    r"|assistant(?P<bare_channel>final|analysis|commentary)(?: ?json(?=\s?[{\[]))?"
    r"|(?P<end><\|(?:end|return|call|im_end|eot_id|eom_id|endoftext|end_of_text)\|>"
    r"|<end_of_turn>|<｜end▁of▁sentence｜>|\A<\|im_start\|>assistant\n)"
)
ANY_MARKER = lazy_regex(_MARKER)
MODELS_OWN_TAGS = ("think", "seed:think")
"""Models are trained to write these. Any other tag may as well be a part of an answer."""
# With its tokens stripped, a channel's name runs straight into its text.
_BARE_START = lazy_regex(r"\s*+(?:analysis|commentary)(?:[^\W_]|[{\[]| to=)")
_NAME_IN_CODE = lazy_regex(r"\s*+[\w-]++(?:\.\w|[(/=]|\[[\w'\"]{1,40}\]| :?= |[.\s]*+\Z)")
CHANNELS = ("analysis", "commentary", "final")
_LOOKAHEAD = 2  # tells a marker from the mention of one


def _starts_of(*words: str) -> str:
    starts = {word[:length] for word in words for length in range(1, len(word) + 1)}
    return "|".join(map(re.escape, sorted(starts)))


MAY_BECOME_A_MARKER = lazy_regex(
    r"(?=[<\[◁a])(?:</?[\w:-]{0,16}"
    rf"|</?{_TAG}\s[^>]{{0,400}}"
    r"|<\|(?!message\|>)(?:(?!<\|message\|>).){0,260}"
    rf"|{_starts_of('[THINK', '[/THINK', '◁think', '◁/think', '<｜end▁of▁sentence｜')}"
    rf"|{_starts_of(*(f'assistant{name} json' for name in CHANNELS))}"
    rf"|(?:{ANY_MARKER.pattern}).{{0,{_LOOKAHEAD - 1}}})\Z",
    re.DOTALL,
)
LONGEST_UNSETTLED = 512


def starts_in_bare_channel(reply: str) -> bool:
    """`analysisWe need…` does, and `analysis2024.csv` does not unless a channel follows."""
    return bool(_BARE_START.match(reply)) and (
        not _NAME_IN_CODE.match(reply) or any(m["bare_channel"] for m in ANY_MARKER.finditer(reply))
    )


def tag_name(token: re.Match[str]) -> str:
    return token[0].strip("<>[]◁▷/ \t\r\n").split()[0].lower()
