"""The flags of data_prep.py, and the --data flag that both scripts share."""

import argparse
import os
from collections.abc import Callable
from typing import TypeVar

from fashionlab.console import Parser

Number = TypeVar("Number", int, float)


def number(
    kind: type[Number], expected: str, allowed: Callable[[Number], bool]
) -> Callable[[str], Number]:
    """An argparse type that says what it expected."""

    def convert(text: str) -> Number:
        try:
            if allowed(value := kind(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"found {text!r}, expected {expected}")

    return convert


def script_parser(description: str) -> Parser:
    parser = Parser(description=description)
    parser.add_argument(
        "--data",
        metavar="SOURCE",
        help="kaggle, zalando, sample, or a folder (default: the variable FASHION_DATA; "
        "else what is on disk, else a download, else the sample)",
    )
    return parser


def parse(parser: Parser) -> argparse.Namespace:
    flags = parser.parse_args()
    if flags.data == "":
        parser.error("--data is empty")
    if flags.data:
        os.environ["FASHION_DATA"] = flags.data  # where data_prep looks
    return flags


def for_data_prep() -> list[int] | None:
    """Read the command line. Returns the rows to draw, or None for no picture."""
    parser = script_parser("Find, check and describe Fashion-MNIST.")
    parser.add_argument(
        "--show",
        nargs="*",
        metavar="ROW",
        type=number(int, "a row number, counted from 0", lambda row: row >= 0),
        help="draw these training rows, counted from 0; with none, a sheet of each class",
    )
    rows: list[int] | None = parse(parser).show
    return rows
