"""Printing text that may hold anything."""

import sys


def printable(text: object) -> str:
    """One line that the terminal can show, with control characters and stray bytes spelt out."""
    line = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))
    encoding = sys.stdout.encoding or "ascii"
    return line.encode(encoding, "backslashreplace").decode(encoding)


def complain(message: str) -> None:
    print(f"torchtrack: {printable(message)}", file=sys.stderr)
