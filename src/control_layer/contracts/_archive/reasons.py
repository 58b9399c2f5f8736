"""Why a file of an archive is left out, as a code with parameters, and its words."""

from enum import Enum, unique
from typing import Any

from control_layer._language.messages import Message, joined
from control_layer.contracts._reasons import Reason, label


class ArchiveReason(Reason):
    def __str__(self) -> str:
        shown = {
            name: joined(map(label if name == "fields" else _quoted, it))
            if isinstance(it, list)
            else it
            for name, it in self.params.items()
        }
        return Message(LeftOut[self.code].value.template, **shown)


def _quoted(name: str) -> str:
    return Message("«{name}»", name=name)


@unique
class LeftOut(Enum):
    """`LeftOut.no_base(number="7")` is a `Reason`."""

    def __call__(self, **params: Any) -> Reason:
        listed = {name: list(it) for name, it in params.items() if isinstance(it, tuple)}
        return ArchiveReason(self.name, params | listed)

    # The file
    unreadable = Message("{cause}")
    folder_link = Message("It is a link to a folder, and links to folders are not followed.")
    same_document = Message("It is the same document as {file}.")
    changed_meanwhile = Message(
        "A file of its chain, or its contract, changed meanwhile. Run this again."
    )

    # Its title
    unknown_kind = Message(
        "Its title is not that of a contract, an amendment, an annex or a notice."
    )
    draft = Message("It is marked as a draft.")
    no_number = Message("Its heading gives no contract number.")
    several_numbers = Message("It names several contracts: {numbers}.")

    # Its contract
    no_base = Message(
        "It is of the contract {number}, which is neither in the ledger nor among the files."
    )
    no_base_fits = Message(
        "It is of a contract {number}, and its customer or its dates are not those of {contracts}."
    )
    two_contracts_fit = Message("It fits more than one contract: {contracts}.")
    base_not_placed = Message("Its contract is in {file}, which could not be placed.")
    two_versions = Message(
        "{files} may be the same contract in another text. Take out the one that was not signed "
        "or, if they are two contracts, apply each under its own name."
    )
    may_be_known = Message(
        "It may be the contract «{contract}», which has another text or a table. If it is another "
        "contract, apply it under its own name."
    )
    in_the_opening_state = Message(
        "«{contract}» starts from an imported table, which may count this document already. "
        "If it does not, apply the document to that contract."
    )

    # A register
    details_differ = Message(
        "Its rows were imported before, and the register now has another {fields}. "
        "Nothing is changed: edit the contract's details."
    )
