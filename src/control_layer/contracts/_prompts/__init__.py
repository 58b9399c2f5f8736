"""The prompts that the `extract` and `diff` roles start with."""

import json
from importlib.resources import files

from control_layer.contracts._ops import PROPOSAL_SCHEMA, Row
from control_layer.contracts._spec import spec_text
from control_layer.prompts import Draft

# Reasoning counts against the limit: room for some 100 ops after a long think.
_SETTINGS = {"max_output_tokens": 24_576}


def _read(name: str) -> str:
    return (files(__name__) / name).read_text(encoding="utf-8")


def _draft(role: str) -> Draft:
    examples = [
        (
            {
                "date": example["date"],
                "spec_current": spec_text(map(Row.from_dict, example["rows"])),
                "document_text": "\n".join(example["document"]),
            },
            example["reply"],
        )
        for example in json.loads(_read(f"{role}.examples.json"))
    ]
    body = _read(f"{role}.md").replace("<!-- glossary.md -->\n", _read("glossary.md"))
    return Draft(body=body, schema=PROPOSAL_SCHEMA, examples=examples, settings=_SETTINGS)


EXTRACT = _draft("extract")
DIFF = _draft("diff")
