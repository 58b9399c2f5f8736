"""What marks the start and the end of reasoning: think tags and harmony tokens."""

import re

from control_layer._core.patterns import lazy_regex

_TAG = r"(?i:think|thinking|thoughts?|reasoning|seed:think|scratch[_-]?pad|inner_monologue)"
_ATTRIBUTES = r"""(?:\s{1,8}[\w:-]{1,40}=(?:"[^"\n]{0,200}"|'[^'\n]{0,200}'|[\w.-]{1,40})){0,8}"""
_MARKER = (
    rf"(?P<open><{_TAG}{_ATTRIBUTES}\s?>|\[THINK\]|◁think▷)"
    rf"|(?P<close></{_TAG}\s?>|\[/THINK\]|◁/think▷)"
    r"|(?:<\|start\|>[^<]{0,80})?(?:<\|channel\|>\s?|\A(?=final|analysis))(?P<channel>[a-z]++)"
    r"(?:(?:[^<\n]|<\|constrain\|>){0,120}+<\|message\|>|(?<=\|>analysis)|(?<=\|>commentary))"
    r"|assistant(?P<bare_channel>final|analysis|commentary)(?: ?json(?=\s?[{\[]))?"
    r"|(?P<end><\|(?:end|return|call|im_end|eot_id|endoftext)\|>)"
)
ANY_MARKER = lazy_regex(_MARKER)
# With its tokens stripped, a channel's name runs straight into its text.
BARE_START = lazy_regex(r"\s*+(?:analysis|commentary)(?:[^\W_]|[{\[]| to=)")
CHANNELS = ("analysis", "commentary", "final")
_LOOKAHEAD = 2  # tells a marker from the mention of one


def _starts_of(*words: str) -> str:
    starts = {word[:length] for word in words for length in range(1, len(word) + 1)}
    return "|".join(map(re.escape, sorted(starts)))


MAY_BECOME_A_MARKER = lazy_regex(
    r"(?=[<\[◁a])(?:</?[\w:-]{0,16}"
    rf"|</?{_TAG}\s[^>]{{0,400}}"
    r"|<\|(?!message\|>)(?:(?!<\|message\|>).){0,260}"
    rf"|{_starts_of('[THINK', '[/THINK', '◁think', '◁/think')}"
    rf"|{_starts_of(*(f'assistant{name} json' for name in CHANNELS))}"
    rf"|(?:{ANY_MARKER.pattern}).{{0,{_LOOKAHEAD - 1}}})\Z",
    re.DOTALL,
)
LONGEST_UNSETTLED = 512


def tag_name(token: re.Match[str]) -> str:
    return token[0].strip("<>[]◁▷/ \t\r\n").split()[0].lower()
