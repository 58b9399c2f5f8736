"""The prompts that the contract roles start with. A line `<!-- FILE -->` takes in that file."""

import json
import re
from importlib.resources import files

from control_layer.contracts._ops import PROPOSAL_SCHEMA, Row
from control_layer.contracts._spec import spec_text
from control_layer.prompts import Draft

# Reasoning counts against the limit: room for some 100 ops after a long think.
_SETTINGS = {"max_output_tokens": 24_576}
# The working of a reading that goes row by row. Code does not use it.
_WORKING = {"rows": {"type": "array", "description": "the working, a line for each row"}}


def _read(name: str) -> str:
    return (files(__name__) / name).read_text(encoding="utf-8")


def default_prompt(role: str) -> Draft:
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
    body = re.sub(r"<!-- (\S+) -->\n", lambda part: _read(part[1]), _read(f"{role}.md"))
    working = _WORKING if role.endswith("_rows") else {}
    schema = PROPOSAL_SCHEMA | {"properties": working | PROPOSAL_SCHEMA["properties"]}
    return Draft(body=body, schema=schema, examples=examples, settings=_SETTINGS)
