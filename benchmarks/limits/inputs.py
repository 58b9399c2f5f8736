"""For each limit, an input of an exact size that is sound in every other way."""

import json
import os
from pathlib import Path

import files

_COMPACT = (",", ":")
FRAMING_TOKENS = 20
REPLY_TOKENS = 100


def prose(chars):
    return (" equipment" * (chars // 10 + 1))[:chars]


def variable(chars):
    return {"variables": {"notes": prose(chars)}}


def tokens(count):
    return {"text": " a" * (count - FRAMING_TOKENS)}


def tokens_and_reply(count):
    return {"text": " equipment" * (count - FRAMING_TOKENS - REPLY_TOKENS)}


def nested(levels):
    return "[" * levels + "]" * levels


def fenced(levels):
    return f"```json\n{nested(levels)}\n```"


def citations(values):
    return "It says [1] so. " * (values - 1) + '\n{"count": 2}'


def open_brackets(count):
    return "a [sic " * count + '.\n{"count": 2}'


def broken_drafts(count):
    return '<think>{"item": "ra</think>' * count + '{"count": 2}'


def completion(size):
    start, end = b'{"choices":[{"finish_reason":"stop","message":{"content":"', b'"}}]}'
    return start + b"a" * (size - len(start) - len(end)) + end


def pieces(megabytes):
    return ["word " * 819 + "."] * 256 * megabytes


def sentences(count):
    return " ".join(f"Rack number {number} is ready." for number in range(count))


def version(chars):
    empty = {"body": "", "schema": None, "examples": [], "settings": {}}
    return {"body": "я" * (chars - len(json.dumps(empty)))}


def long_schema(chars):
    schema = {"type": "object", "$comment": ""}
    return schema | {"$comment": "a" * (chars - len(json.dumps(schema, separators=_COMPACT)))}


def deep_schema(levels):
    chain = {str(n): {"$ref": f"#/$defs/{n + 1}"} for n in range(1, levels)}
    return {"$ref": "#/$defs/1", "$defs": chain | {str(levels): {"type": "object"}}}


def wide_schema(branches):
    """Short, since each definition uses the next one twice."""
    definitions, left = {}, branches - 1
    while left >= 5:
        left, odd = divmod(left - 3, 2)
        following = {"$ref": f"#/$defs/{len(definitions) + 1}"}
        definitions[str(len(definitions))] = {"allOf": [following, following, *[{}] * odd]}
    definitions[str(len(definitions))] = {"allOf": [{}] * (left - 1)} if left > 1 else {}
    return {"type": "object", "$ref": "#/$defs/0", "$defs": definitions}


def golden_file(cases, case_id=""):
    lines = (
        f'{{"id": "{case_id}", "input": "{n} racks", "expected": "2"}}\n' for n in range(cases)
    )
    Path("cases.jsonl").write_text("".join(lines), "utf-8")
    return f"role{cases}", "cases.jsonl"


def batch_file(size):
    """Past the first 300 MB it is a hole, which takes no room on the disk."""
    row = b'{"input": "two racks", "remark": "%s"}\n' % (b"a" * (files.MB - 37))
    with Path("rows.jsonl").open("wb") as file:
        file.writelines([row] * min(size // files.MB, 300))
        file.write(b"\n" * (size % files.MB))
    os.truncate("rows.jsonl", size)
    return ["--input", "rows.jsonl"]


def deep_row(levels):
    Path("rows.jsonl").write_text(
        f'{{"input": "two racks", "variables": {{"a": {nested(levels - 1)}}}}}'
    )
    return ["--input", "rows.jsonl"]


def titled_table(titles):
    Path("rows.csv").write_text("Orders\n" * titles + "id,input\n1,two racks\n")
    return ["--input", "rows.csv"]


def concurrency(rows):
    return [*titled_table(0), "--concurrency", rows]


def pdf_form(size):
    return files.pdf(content=size, in_form=True)


def pdf_packed_thrice(size):
    return files.pdf(content=size, packings=3)


def specification(rows):
    lines = (f"Rack {number};1;pcs;100;monthly\n" for number in range(rows))
    return f"{rows}.csv", ("Service;Qty;UoM;Price;Charge type\n" + "".join(lines)).encode()


def proposal(ops):
    row = {"quantity": "1", "unit": "pcs", "unit_price": "100.00", "billing": "monthly"}
    added = {"op": "ADD", "effective_date": "2026-03-01", "source_quote": "Racks"}
    return {
        "mode": "patch",
        "ops": [added | {"fields": row | {"name": f"Rack {n}"}} for n in range(ops)],
    }


def chat(schema=None, **fields):
    body = {"model": "default"} | messages(1) | fields
    if schema:
        body["response_format"] = {"type": "json_schema", "json_schema": {"schema": schema}}
    return json.dumps(body, separators=_COMPACT).encode()


def messages(count):
    return {"messages": [{"role": "user", "content": "hi"}] * count}


def tools(count):
    return {"tools": [{"type": "function", "function": {"name": f"f{n}"}} for n in range(count)]}


def padded_chat(size):
    return chat().ljust(size)


def deep_chat(levels):
    return chat()[:-1] + b',"metadata":%s}' % nested(levels - 1).encode()


def upload(size):
    start = b'--B\r\nContent-Disposition: form-data; name="file"; filename="a.pdf"\r\n\r\n'
    end = b"\r\n--B--\r\n"
    return start + files.pdf(size=size - len(start) - len(end)) + end


def form(size):
    return {"role": "orders", "body": "Extract.", "notes": "a" * (size - len("notes"))}
