"""The flags of the two scripts."""

import argparse
from collections.abc import Callable
from typing import NoReturn, TypeVar

from fashionlab.errors import UserError

Number = TypeVar("Number", int, float)

LARGEST = 3e38  # that a float32 holds
RECIPES = """recipes:
  tutorial  softmax regression, with the settings at the top of train_multiclass.py
  fast      the same model and accuracy, with larger batches and a falling learning rate
  ovr       one-vs-rest: a yes-or-no logistic regression for each class
  mlp       a multilayer perceptron: three hidden layers
  tinyvgg   a small convolutional network
  cnn       a convolutional network that is far more accurate, and takes minutes
  cnn-long  a wider one, trained several times as long: the most accurate
"""
MODEL_HELP = "your own network: an nn.Module class in that file, or a function that returns one"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See --help.")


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


def filled(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("it is empty")
    return text


def run_flags(parser: Parser) -> argparse.Namespace:
    """Its own flags, and a `run` and a `model` to give to load_run."""
    from fashionlab.cli import own_model  # needs torch

    parser.add_argument("run", nargs="?", help="a results folder (default: outputs)")
    parser.add_argument("--model", type=filled, metavar="FILE.py:NAME", help=MODEL_HELP)
    flags = parser.parse_args()
    flags.model = flags.model and own_model.load(flags.model)
    return flags


def data_flags() -> argparse.Namespace:
    parser = _script_parser("Find, check and describe the data.")
    parser.add_argument(
        "--show",
        nargs="*",
        metavar="ROW",
        type=number(int, "a row number, counted from 0", lambda row: row >= 0),
        help="draw these training rows, counted from 0; with none, a sheet of each class",
    )
    return parser.parse_args()


def training_flags() -> argparse.Namespace:
    parser = _script_parser("Train a classifier, test it, and save the results.", RECIPES)
    count = number(int, "a whole number from 1 to 1000000", lambda n: 1 <= n <= 1_000_000)
    add = parser.add_argument
    add("--recipe", metavar="NAME", help="a model and its settings, from below (default: tutorial)")
    add("--model", type=filled, metavar="FILE.py:NAME", help=MODEL_HELP)
    add(
        "--output",
        type=filled,
        metavar="DIR",
        help="default: outputs, or outputs/RECIPE for other recipes",
    )
    add(
        "--device",
        choices=("auto", "cpu", "cuda", "mps"),
        default="auto",
        help="default: cuda if it works, else cpu",
    )
    add("--show", action="store_true", help="open the plots in windows at the end")

    add = parser.add_argument_group("settings", "Each overrides the recipe's own.").add_argument
    add("--epochs", type=count, metavar="N", help="passes over the data")
    add("--batch-size", type=count, metavar="N", help="images for each step")
    add(
        "--lr",
        type=number(float, "a number above 0, such as 0.01", lambda x: 0 < x <= LARGEST),
        nargs="+",
        metavar="X",
        help="learning rate; several are compared on validation data",
    )
    add(
        "--weight-decay",
        type=number(float, "0 or more, such as 0.0001", lambda x: 0 <= x <= LARGEST),
        nargs="+",
        metavar="X",
        help="pull of the weights toward 0; several are compared too",
    )
    add(
        "--train-size",
        type=count,
        nargs="+",
        metavar="N",
        help="train on only so many images; several show whether more data would help",
    )
    add(
        "--seed",
        type=number(int, "a whole number from 0 to 4294967295", lambda n: 0 <= n < 2**32),
        metavar="N",
        help="decides the first weights, the batches and the validation split",
    )
    add(
        "--validation",
        type=number(float, "a fraction below 1, such as 0.1", lambda x: 0 <= x < 1),
        metavar="FRACTION",
        help="hold out this share of the training rows, and keep the epoch that does best on them "
        "(0.1 with --patience or several values)",
    )
    add("--patience", type=count, metavar="N", help="stop after N epochs without a better one")
    return parser.parse_args()


def _script_parser(description: str, epilog: str | None = None) -> Parser:
    parser = Parser(
        description=description, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--data",
        type=filled,
        metavar="SOURCE",
        help="kaggle, zalando, sample, or a folder, zip or file of your own (default: the variable "
        "FASHION_DATA; else what is on disk, else a download, else the sample)",
    )
    parser.add_argument(
        "--features",
        choices=("siglip", "dinov2"),
        default="siglip",
        help="the pretrained network for photographs: siglip (the default) needs fewer of them, "
        "and dinov2 is smaller and four times as quick",
    )
    return parser
