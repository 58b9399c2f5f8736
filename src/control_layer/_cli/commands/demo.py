"""`control-layer demo`: show what the layer does, step by step."""

from typing import Annotated, Literal

import typer

from control_layer._cli.output import JsonOption, print_json, print_text

Name = Literal["guard", "schema", "constraints", "fallback", "breaker", "contracts"]


def demo(
    name: Annotated[
        Name | None,
        typer.Argument(help="One scene on a scripted model."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show checked calls, then a contract's documents and its statement. Or play one scene."""
    from control_layer._cli import demo_contracts, demo_scenes

    if name == "contracts":
        return demo_contracts.fill_the_ledger(as_json)
    scene = demo_scenes.SCENES[name]() if name else demo_scenes.opening()
    if not as_json:
        print_text(scene.caption)
    calls = []
    for text, packet in scene.calls:
        replies = [step.reply for step in packet.trace]
        calls.append({"input": text, "replies": replies, **packet.to_dict()})
        if not as_json:
            print_text("\n" + demo_scenes.narrate(text, packet))
    billed = {} if name else demo_contracts.bill_one_chain(as_json)
    if as_json:
        print_json({"caption": scene.caption, "scripted": scene.scripted, "calls": calls} | billed)
    if name is None and not any(call["ok"] for call in calls):
        raise typer.Exit(1)
    return None
