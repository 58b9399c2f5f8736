"""Golden cases with a history, files and deps."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from eval_parts import ONCE, SCHEMA, body, clerk, orders, read_cases, two_versions

from control_layer import ConfigurationError, ControlLayerConfig, ControlLayerError
from control_layer.evals import Case, Evals, judge
from control_layer.evals._case_files import parse_cases
from control_layer.prompts import Draft, Registry, Role

WANTED = {"item": "стойки", "count": 1}


def test_cases_that_differ_only_in_them_are_stored_asked_and_scored_apart(database_url):
    async def allowed(order, context):
        return context.deps is None or order["count"] <= context.deps["most"]

    registry = Registry(roles=[Role("orders", checks=[allowed])])
    version = registry.create("orders", "v", body(), schema=SCHEMA)
    evals = Evals(registry, model=clerk, config=ONCE)
    Path("order.txt").write_text("Заказ 1", "utf-8")
    cases = [
        Case(input="Сколько?", files=["order.txt"], expected=WANTED),
        Case(input="Сколько?", files=[("order.txt", "Заказ 2".encode())], expected=WANTED),
        Case(input="Сколько?", history=[{"role": "user", "content": "Заказ 1"}], expected=WANTED),
        Case(files=["order.txt"], deps={"most": 1}, expected=WANTED),
        Case(files=["order.txt"], deps={"most": 0}, expected=WANTED),
    ]
    evals.golden.add("orders", cases)
    Path("order.txt").unlink()
    assert evals.golden.cases("orders") == cases
    assert [result.f1 for result in evals.run(version.id).results] == [1, 0.5, 1, 1, 0]
    assert evals.run(version.id).reused == 5
    exported = "".join(json.dumps(case.to_dict()) + "\n" for case in cases)
    assert parse_cases(exported, "upload.jsonl", []).cases == cases


def test_a_path_is_read_beside_the_file_of_cases_and_never_for_an_upload(registry):
    version, golden = registry.create("orders", "v", body(), schema=SCHEMA), Evals(registry).golden
    Path("set").mkdir()
    Path("set/a.txt").write_text("racks")
    Path("secret.txt").write_text("password")
    Path("set/link.txt").symlink_to("../secret.txt")

    def line(path):
        return json.dumps({"files": [path], "expected": WANTED})

    for text, name in [
        (line("a.txt"), "set/c.jsonl"),
        ("files,expected.count\na.txt,1", "set/c.csv"),
    ]:
        assert read_cases(golden, "orders", text, name)[0].files == (("a.txt", b"racks"),)
        with pytest.raises(ControlLayerError, match="A path works only"):
            parse_cases(text.replace("a.txt", "secret.txt"), name, [version])
    for path in ("../secret.txt", "link.txt", str(Path("secret.txt").resolve())):
        with pytest.raises(ControlLayerError, match=r"line 1: .* is outside the folder"):
            read_cases(golden, "orders", line(path), "set/c.jsonl")


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"history": [{"content": "a"}]}, "role must be"),
        ({"files": ["absent.pdf"]}, "absent.pdf cannot be opened"),
        ({"deps": object()}, "only JSON data"),
    ],
)
def test_a_case_that_cannot_be_kept_is_refused(given, said):
    with pytest.raises(ConfigurationError, match=said):
        Case(input="a", expected=1, **given)


def in_a_chat(text):
    return {"history": [{"role": "user", "content": text}]}


def in_a_file(text):
    return {"files": [("order.txt", text.encode())]}


def attached_to_a_chat(text):
    part = {"type": "file", "file": {"file_data": f"data:text/plain,{text}"}}
    return {"input": "Сколько?", "history": [{"role": "user", "content": [part]}]}


each_way = pytest.mark.parametrize("enclosed", [in_a_chat, in_a_file, attached_to_a_chat])


def said_in(request):
    return json.dumps(request.messages, ensure_ascii=False)


@each_way
def test_a_judge_is_given_what_the_model_was(enclosed, upstream):
    def model(request):
        grade = "pass" if "Заказ 7" in said_in(request) else "fail"
        is_judge = "<reply>" in said_in(request)
        return json.dumps({"reason": "", "grade": grade}) if is_judge else "Семь."

    scorer = judge("It is right.", upstream.script(model).model())
    registry = Registry(roles=[Role("faq", scorer=scorer, default=Draft(body="Answer."))])
    cases = [Case(**enclosed(f"Заказ {n}"), expected=None) for n in (7, 8)]
    run = Evals(registry, upstream.model()).run("faq", cases)
    assert (run.trouble, [result.f1 for result in run.results]) == ("", [1, 0])


def test_neither_a_long_reply_nor_a_case_that_cannot_be_sent_stops_a_judge():
    scorer = judge("It is right.", lambda prompt: {"reason": "", "grade": "pass"})
    registry = Registry(roles=[Role("faq", scorer=scorer, default=Draft(body="Answer."))])
    cases = [
        Case(input="Сколько?", expected="Семь."),
        Case(files=[("damaged.pdf", b"%PDF-1.7 and no more")], expected="Восемь."),
    ]
    evals = Evals(
        registry, lambda prompt: "Семь. " * 50, config=ControlLayerConfig(max_input_chars=99)
    )
    run = evals.run("faq", cases)
    assert (run.trouble, [result.f1 for result in run.results]) == ("", [1, 0])


@each_way
def test_the_wording_is_searched_on_them_and_judged_on_the_others(enclosed, upstream):
    registry, rule, read = Registry(), "Count them.", []
    registry.create("orders", "v", "Extract.", schema=SCHEMA)

    def model(request):
        count = int(re.findall(r"Заказ (\d+)", said_in(request))[-1])
        return json.dumps({"count": count if rule in said_in(request) else 0})

    def rewriter(prompt):
        read.append(prompt)
        if "copied from a case" in prompt:
            return rule
        return f"{rule} As in: {re.search('Заказ .*', prompt)[0]}"

    cases = [
        Case(**enclosed(f"Заказ {n} от Петра Козлова"), expected={"count": n}) for n in range(1, 14)
    ]
    evals = Evals(registry, upstream.script(model).model())
    with pytest.raises(ConfigurationError, match=r"has a history or files.*--instructions"):
        evals.improve("orders", cases)
    improvement = evals.improve("orders", cases, budget=40, instructions=True, rewriter=rewriter)
    assert (improvement.version.body, improvement.version.examples) == (rule, [])
    judged = improvement.comparison
    assert (judged.verdict, judged.to_dict()["cases"]) == ("better", 6)
    held_out = [f"Заказ {it.case.expected['count']} " for it in judged.new.results]
    assert [text for text in held_out if text in "".join(read)] == []


def test_other_deps_do_not_make_an_example_or_a_searched_case_a_fair_one():
    registry, sent = Registry(), []
    cases = [replace(it, id=f"{it.id}-{n}", deps=n) for it in orders(6) for n in range(3)]
    own = [(cases[0].input, {"item": "стойки"})]
    registry.create("orders", "v", body(range(6)), schema=SCHEMA, examples=own)

    def rewriter(prompt):
        sent.append(prompt)
        return body()

    evals = Evals(registry, clerk)
    assert list(evals.run("orders", cases).left_out) == ["c0-0", "c0-1", "c0-2"]
    improvement = evals.improve(
        "orders", cases[:-3], budget=30, instructions=True, keep_examples=True, rewriter=rewriter
    )
    judged = improvement.comparison
    assert judged.to_dict()["cases"] == len(judged.new.results)
    assert [it for it in judged.new.results if it.case.input in "".join(sent)] == []


def test_a_check_that_writes_to_its_deps_changes_no_case():
    def is_new(order, context):
        context.deps.append(order)
        return len(context.deps) == 1

    registry = Registry(roles=[Role("orders", checks=[is_new])])
    old, new = two_versions(registry, [], [])
    cases = [replace(it, deps=[]) for it in orders(2)]
    comparison = Evals(registry, clerk).compare(old.id, new.id, cases)
    assert (comparison.new.f1, comparison.to_dict()["cases"]) == (1, 2)
