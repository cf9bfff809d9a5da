from enum import Enum
from typing import TypeVar

_Choice = TypeVar("_Choice", bound=Enum)


def choose(choices: type[_Choice], what: str, name: str) -> _Choice:
    """Options are text, as on the command line."""
    if name not in choices.__members__:
        raise ValueError(f"{what} cannot be {name!r}; it is one of {list(choices.__members__)}")
    return choices[name]
