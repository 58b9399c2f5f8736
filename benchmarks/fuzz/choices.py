"""Turns a fuzzer's bytes into text and into choices, and holds what both targets check."""

import time
import zlib
from random import Random

WORDS = [
    *("<think>", "</think>", "<Thinking a='b'>", "</thinking>", "[THINK]", "[/THINK]", "◁think▷"),
    *("<|channel|>analysis<|message|>", "<|channel|>final<|message|>", "<|start|>assistant", "<|"),
    *("<|end|>", "<|return|>", "<|im_end|>", "analysis", "assistantfinal", "final", "<answer>"),
    *("```", "```json\n", "\n```\n", "~~~", "`", "**", "_", "// ", "/*", "*/", "# ", "...", "…"),
    *("{", "}", "[", "]", "{{", "}}", '"', "'", ",", ":", "\\", '\\"', "\\u0436", "«", "»", "“"),
    *("\n", "\r\n", "\t", " ", "\0", "\x1c", "\xa0", "\u200b", "\u2028", "\ufeff", "\u0306", "²"),
    *("\ud83d", "\ude00", "\\ud83d", "😀", "стойка", "Ёж", "Ответ:", "или ", "Final answer", "or "),
    *("NaN", "True", "null", "1e999", "1e99999999999999999999", "-0.0", "1,250", "9" * 40, "[1]"),
    *("type", "properties", "items", "name", '{"name": "Вера"}', "we guarantee", "Гарантируем"),
    *("{name}", "{имя}", "{input}", "{0}", "{a.b}", "{a!r}", "\\1", "\\g<0>", "$a", "%s"),
    *("\n## Input\n", "\n## Output contract\n", "\n# Примеры\n"),
]


def text_of(data):
    try:
        return data.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return data.decode(errors="ignore")


class Choices:
    """Each takes a byte, so a small change of the input is a small change of what is built."""

    def __init__(self, data):
        self._bytes = iter(data)
        self.random = Random(zlib.crc32(data))
        """For what coverage should not steer."""

    def below(self, count):
        return next(self._bytes, 0) % count

    def one_of(self, options):
        return options[self.below(len(options))]

    def text(self):
        return "".join(self._word() for _ in range(self.below(6)))

    def _word(self):
        return self.one_of(WORDS) if self.below(4) else chr(self.below(256) << self.below(10))


def require_linear(work, text, random):
    """One input in 200 has a part of it repeated to 4,000 characters, and then to 32,000."""
    if not text or random.randrange(200):
        return
    start = random.randrange(len(text))
    unit = text[start : start + random.choice((1, 2, 4, 8, 16, 64, 1024))]

    def seconds(length):
        started = time.process_time()
        work(text[:start] + unit * (length // len(unit)) + text[start:])
        return time.process_time() - started

    def is_slow():
        long = seconds(32_000)
        return long > 0.3 and long > 30 * seconds(4000)

    assert not (is_slow() and is_slow()), f"not linear: {text[:start]!r}, then {unit!r} repeated"
