"""From the flags of train_multiclass.py to what is to be trained, where, and for which folder."""

from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import torch

from fashionlab import devices
from fashionlab.cli import own_model
from fashionlab.cli.flags import training_flags
from fashionlab.errors import UserError
from fashionlab.paths import OUTPUT_DIR, user_path
from fashionlab.runs.invocation import Invocation
from fashionlab.training.adapting import name_of
from fashionlab.training.recipes import OPTIMIZERS, RECIPES, Recipe

MOST_CANDIDATES = 100
PLACES = ("data", "output", "show")  # flags that say where, and not how
DEFAULTS = (None, "auto", "siglip", "tutorial")


@dataclass(frozen=True)
class Choices:
    recipes: list[Recipe]  # several are a sweep
    data: str | None
    features: str
    device: torch.device
    output: Path
    show: bool
    invocation: Invocation

    def __str__(self) -> str:
        recipe = self.recipes[0]
        model = f"{name_of(recipe.model)}, recipe {recipe.name}"
        return f"Model: {model}\nDevice: {self.device}"


def read_choices(default: Recipe, script: str) -> Choices:
    """`default` is the recipe of the script, whose text is kept for the record."""
    flags = training_flags(list(OPTIMIZERS))
    recipes = {recipe.name: recipe for recipe in (default, *RECIPES)}
    if (recipe := recipes.get(flags.recipe or default.name)) is None:
        raise UserError(f"--recipe: found {flags.recipe!r}, expected one of {', '.join(recipes)}.")
    given = {name: value for name, value in vars(flags).items() if name not in PLACES}
    invocation = Invocation(
        {name: _typed(value) for name, value in given.items() if value not in DEFAULTS},
        [Path(script).resolve()],
    )
    if flags.model:
        recipe = replace(recipe, model=own_model.load(flags.model))
        file, name, arguments = own_model.parts_of(flags.model)
        invocation.files.append(file)
        invocation.flags["model"] = f"{file.name}:{name}{arguments}"
    elif recipe.model == "softmax":  # the script's class, however it has been edited
        recipe = replace(recipe, model=default.model, written_for=None)
    invocation.read_code()
    for name in ("epochs", "batch_size", "seed", "validation", "patience"):
        if getattr(flags, name) is not None:
            recipe = replace(recipe, **{name: getattr(flags, name)})

    optimizers = [OPTIMIZERS[name] for name in dict.fromkeys(flags.optimizer or [])]
    rates = dict.fromkeys(flags.lr or [recipe.lr])
    decays = dict.fromkeys(flags.weight_decay or [recipe.weight_decay])
    sizes = dict.fromkeys(flags.train_size or [recipe.train_size])
    sweep = [
        replace(recipe, optimizer=optimizer, lr=lr, weight_decay=decay, train_size=size)
        for optimizer in optimizers or [recipe.optimizer]
        for lr, decay, size in product(rates, decays, sizes)
    ]
    if len(sweep) > MOST_CANDIDATES:
        raise UserError(f"a sweep takes at most {MOST_CANDIDATES} combinations.")
    if flags.validation == 0 and (len(sweep) > 1 or recipe.patience):
        raise UserError("--patience and sweeps need validation data, but --validation is 0.")

    device = devices.pick(flags.device)
    output = OUTPUT_DIR if recipe.name == default.name else OUTPUT_DIR / recipe.name
    if flags.output:
        output = user_path(flags.output).resolve()
    return Choices(sweep, flags.data, flags.features, device, output, flags.show, invocation)


def _typed(value: object) -> str:
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)
