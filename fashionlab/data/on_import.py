"""Load the data when one of its names is first imported from data_prep."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any


class OnImport:
    """A module's __getattr__. It loads again when FASHION_DATA has changed."""

    def __init__(self, load: Callable[[str | None], Any], names: Sequence[str]) -> None:
        self.load, self.names = functools.lru_cache(maxsize=1)(load), names

    def __call__(self, name: str) -> Any:
        if name not in self.names:
            raise AttributeError(f"module 'data_prep' has no attribute {name!r}")
        return getattr(self.load(os.environ.get("FASHION_DATA")), name)

    def forget(self) -> None:
        self.load.cache_clear()
