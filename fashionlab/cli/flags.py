"""The flags of the two scripts."""

import argparse
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from fashionlab.errors import UserError
from fashionlab.paths import user_path

LARGEST = 3e38  # that a float32 holds
RECIPES = """A sweep of several values, or --patience, validates on 0.1 unless told otherwise.

recipes:
  tutorial  softmax regression, with the settings at the top of train_multiclass.py
  fast      the same model and accuracy, with larger batches and a falling learning rate
  ovr       one-vs-rest: a yes-or-no logistic regression for each class
  mlp       a multilayer perceptron: three hidden layers
  tinyvgg   a small convolutional network
  cnn       a convolutional network that is far more accurate, and takes minutes
  cnn-long  a wider one, trained several times as long: the most accurate
"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See --help.")

    def add(self, name: str, metavar: str, kind: Any, purpose: str, **options: Any) -> None:
        self.add_argument(name, metavar=metavar, type=kind, help=purpose, **options)

    def add_model(self) -> None:
        purpose = "your own network: an nn.Module class, or a function that returns one"
        self.add("--model", "FILE.py:NAME", filled, purpose)


def number[Number: (int, float)](
    kind: type[Number], expected: str, allowed: Callable[[Number], bool]
) -> Callable[[str], Number]:
    """An argparse type that says what it expected."""

    def convert(text: str) -> Number:
        with suppress(ValueError):
            if allowed(value := kind(text)):
                return value
        raise argparse.ArgumentTypeError(f"found {text!r}, expected {expected}")

    return convert


def filled(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("it is empty")
    return text


def path(text: str) -> Path:
    return user_path(filled(text))


def run_flags(parser: Parser) -> argparse.Namespace:
    """Its own flags, and a `run` and a `model` to give to load_run."""
    from fashionlab.cli import own_model  # needs torch

    parser.add_argument("run", nargs="?", help="a results folder (default: outputs)")
    parser.add_model()
    flags = parser.parse_args()
    flags.model = flags.model and own_model.load(flags.model)
    return flags


def data_flags() -> argparse.Namespace:
    parser = _script_parser("Find, check and describe the data.")
    row = number(int, "a row number, counted from 0", lambda row: row >= 0)
    purpose = "draw these training rows, counted from 0; with none, a sheet of each class"
    parser.add("--show", "ROW", row, purpose, nargs="*")
    purpose = "write the pictures' files, labels, splits and groups as a table that --data takes"
    parser.add("--list", "FILE.csv", path, purpose)
    return parser.parse_args()


def training_flags(optimizers: list[str]) -> argparse.Namespace:
    parser = _script_parser(
        "Train, test and save a classifier. Flags override its recipe.", RECIPES
    )
    count = number(int, "a whole number from 1 to 1000000", lambda n: 1 <= n <= 1_000_000)
    rate = number(float, "a number above 0, such as 0.01", lambda x: 0 < x <= LARGEST)
    decay = number(float, "0 or more, such as 0.0001", lambda x: 0 <= x <= LARGEST)
    seed = number(int, "a whole number from 0 to 4294967295", lambda n: 0 <= n < 2**32)
    share = number(float, "a fraction below 1, such as 0.1", lambda x: 0 <= x < 1)
    add, devices = parser.add, ("auto", "cpu", "cuda", "mps")
    add("--recipe", "NAME", str, "a model and its settings, from below (default: tutorial)")
    parser.add_model()
    add("--output", "DIR", filled, "default: outputs, or outputs/RECIPE for other recipes")
    add("--epochs", "N", count, "passes over the data")
    add("--batch-size", "N", count, "images for each step")
    which = f"{', '.join(optimizers)}; several are compared on validation data"
    add("--optimizer", "NAME", str.lower, which, nargs="+", choices=optimizers)
    add("--lr", "X", rate, "learning rate; several are compared too", nargs="+")
    add("--weight-decay", "X", decay, "pull toward 0; several are compared too", nargs="+")
    add("--train-size", "N", count, "use so many images; several show if more help", nargs="+")
    add("--seed", "N", seed, "decides the first weights, the batches and the validation split")
    add("--validation", "FRACTION", share, "hold out this share, and keep the epoch best on it")
    add("--patience", "N", count, "stop after N epochs without a better one")
    parser.add_argument("--device", choices=devices, default="auto", help="auto: cuda, else cpu")
    parser.add_argument("--show", action="store_true", help="open the plots in windows at the end")
    return parser.parse_args()


def _script_parser(description: str, epilog: str | None = None) -> Parser:
    parser = Parser(
        description=description, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    sources = (
        "kaggle, zalando, sample, or a folder, zip or file of your own (default: the variable "
        "FASHION_DATA; else what is on disk, else a download, else the sample)"
    )
    parser.add("--data", "SOURCE", filled, sources)
    parser.add_argument(
        "--features",
        choices=("siglip", "dinov2"),
        default="siglip",
        help="the pretrained network for photographs: siglip (the default) needs fewer of them, "
        "and dinov2 is smaller and four times as quick",
    )
    return parser
