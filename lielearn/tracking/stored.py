"""A learner's nested tuples of arrays, as the flat dictionary that checkpoints hold.

Field names are the keys, joined by dots, so renaming a field changes the stored format.
"""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from lielearn.arrays import Array

_SIGNED = ("alarm.usual",)  # every other lone number is a count, a variance or a memory


def views(tree: Any, prefix: str = "") -> dict[str, Array]:
    """Every array in nested named tuples, not copied; each field of a record is a 0-d array."""
    if hasattr(tree, "_asdict"):
        found: dict[str, Array] = {}
        for name, branch in tree._asdict().items():
            found |= views(branch, f"{prefix}{name}.")
        return found
    if tree is None:
        return {}
    if tree.dtype.names:
        return {prefix + name: tree[name].reshape(()) for name in tree.dtype.names}
    return {prefix[:-1]: tree}


def clone[Tree](tree: Tree) -> Tree:
    """Nested named tuples with every array copied, far sooner than `deepcopy` gives them."""
    node: Any = tree
    if isinstance(tree, tuple):
        node = node._make(map(clone, node))
    elif tree is not None:
        node = node.copy()
    return cast(Tree, node)


def fill(tree: Any, state: Mapping[str, Array]) -> None:
    """Copy a stored state into a blank tree; raises ValueError if it does not fit."""
    targets = views(tree)
    if strays := sorted(targets.keys() ^ state.keys()):
        raise ValueError(f"the state is of another kind of learner: see {', '.join(strays[:3])}")
    for key, target in targets.items():
        value = np.asarray(state[key])
        if value.shape != target.shape or value.dtype.kind != target.dtype.kind:
            raise ValueError(
                f"the state's {key} is {value.dtype} {value.shape}, "
                f"not {target.dtype} {target.shape}"
            )
        if not (np.abs(value) < (2**62 if value.dtype.kind == "i" else 1e200)).all():
            raise ValueError(f"the state's {key} is not finite, or out of range")
        unsigned = value.dtype.kind == "i" or (value.ndim == 0 and key not in _SIGNED)
        if unsigned and (value < (1 if key.endswith(".memory") else 0)).any():
            raise ValueError(f"the state's {key} is out of range")
        target[...] = value
