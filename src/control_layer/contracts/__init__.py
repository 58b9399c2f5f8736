"""The contract ledger: contracts and amendments in, a traceable specification out."""
