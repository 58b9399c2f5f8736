"""Runs in atheris's environment: `engine.py TARGET FLAG...`."""

import importlib
import sys

import atheris
from choices import WORDS

with atheris.instrument_imports(include=["control_layer"]):
    target = importlib.import_module(sys.argv.pop(1))


def mutate(data, most_bytes, seed):
    """Coverage cannot see into a regular expression, so its words are spliced in by hand."""
    if seed % 3:
        return atheris.Mutate(data, most_bytes)
    at, word = seed // 3 % (len(data) + 1), WORDS[seed // 4099 % len(WORDS)]
    return (data[:at] + word.encode(errors="surrogatepass") + data[at:])[:most_bytes]


atheris.Setup(sys.argv, target.check, custom_mutator=mutate)
atheris.Fuzz()
