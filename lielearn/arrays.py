"""The array type that signatures use; docstrings give shapes and element types."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
