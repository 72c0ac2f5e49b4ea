"""The flags of train_multiclass.py, turned into a plan of what to train."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch

from fashionlab.console import UserError
from fashionlab.options import number, parse, script_parser
from fashionlab.paths import OUTPUT_DIR, user_path
from fashionlab.recipes import RECIPES, Recipe

USUAL_VALIDATION = 0.1
MOST_CANDIDATES = 100
LARGEST = 3e38  # that a float32 holds


@dataclass(frozen=True)
class Plan:
    recipes: list[Recipe]  # several are a sweep
    device: torch.device
    output: Path
    show: bool


def from_command_line(default: Recipe) -> Plan:
    recipes = {recipe.name: recipe for recipe in (default, *RECIPES)}
    parser = script_parser("Train a Fashion-MNIST classifier, test it, and save the results.")
    count = number(int, "a whole number from 1 to 1000000", lambda n: 1 <= n <= 1_000_000)
    add = parser.add_argument
    add("--recipe", choices=recipes, default=default.name, help="default: %(default)s")
    add("--output", metavar="DIR", help="default: outputs, or outputs/RECIPE for other recipes")
    add(
        "--device",
        choices=("auto", "cpu", "cuda", "mps"),
        default="auto",
        help="default: cuda if present, else cpu",
    )
    add("--show", action="store_true", help="open the plots in windows at the end")

    add = parser.add_argument_group(
        "settings", f"Each recipe has its own defaults. Those shown are for {default.name}."
    ).add_argument
    add("--epochs", type=count, metavar="N", help=f"passes over the data ({default.epochs})")
    add("--batch-size", type=count, metavar="N", help=f"images a step ({default.batch_size})")
    add(
        "--lr",
        type=number(float, "a number above 0, such as 0.01", lambda x: 0 < x <= LARGEST),
        nargs="+",
        metavar="X",
        help=f"learning rate; several are compared on validation data ({default.lr})",
    )
    add(
        "--weight-decay",
        type=number(float, "0 or more, such as 0.0001", lambda x: 0 <= x <= LARGEST),
        nargs="+",
        metavar="X",
        help=f"pull of the weights toward 0; several are compared too ({default.weight_decay})",
    )
    add(
        "--seed",
        type=number(int, "a whole number from 0 to 4294967295", lambda n: 0 <= n < 2**32),
        metavar="N",
        help=f"decides the first weights, the batches and the split ({default.seed})",
    )
    add(
        "--validation",
        type=number(float, "a fraction below 1, such as 0.1", lambda x: 0 <= x < 1),
        metavar="FRACTION",
        help="hold out this share of the training rows, and keep the epoch that does best on them "
        f"(0; {USUAL_VALIDATION} with --patience or several values)",
    )
    add("--patience", type=count, metavar="N", help="stop after N epochs without a better one")
    flags = parse(parser)

    if flags.output == "":
        parser.error("--output is empty")

    given = {
        name: value
        for name in ("epochs", "batch_size", "seed", "validation", "patience")
        if (value := getattr(flags, name)) is not None
    }
    recipe = replace(recipes[flags.recipe], **given)
    rates = dict.fromkeys(flags.lr or [recipe.lr])
    decays = dict.fromkeys(flags.weight_decay or [recipe.weight_decay])
    if len(rates) * len(decays) > MOST_CANDIDATES:
        parser.error(f"a sweep takes at most {MOST_CANDIDATES} combinations")
    if len(rates) * len(decays) > 1 or recipe.patience:
        if flags.validation == 0:
            parser.error("--patience and sweeps need validation data, but --validation is 0")
        recipe = replace(recipe, validation=recipe.validation or USUAL_VALIDATION)
    usual_output = OUTPUT_DIR if recipe.name == default.name else OUTPUT_DIR / recipe.name
    return Plan(
        [replace(recipe, lr=lr, weight_decay=decay) for lr in rates for decay in decays],
        _device(flags.device),
        user_path(flags.output).resolve() if flags.output else usual_output,
        flags.show,
    )


def _device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not torch.get_device_module(name).is_available():
        raise UserError(f"PyTorch finds no {name} device on this machine. Use --device cpu.")
    return torch.device(name)
