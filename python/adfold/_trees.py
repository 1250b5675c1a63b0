"""Arguments and results that are tuples, lists and dictionaries of arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from numbers import Real
from typing import Any


def _shape_of(value: Any) -> tuple[int, ...] | None:
    if isinstance(value, Real):
        return ()
    if not isinstance(value, list) or not value or (first := _shape_of(value[0])) is None:
        return None
    return (len(value), *first) if all(_shape_of(part) == first for part in value[1:]) else None


def _is_array(value: Any) -> bool:
    """A list of numbers, or of such lists of one length, stands for an array."""
    return isinstance(value, list) and _shape_of(value) is not None


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        mapped = copy(tree)  # of the same class
        mapped.update({key: map_leaves(function, part) for key, part in tree.items()})
        return mapped
    if isinstance(tree, tuple | list) and not _is_array(tree):
        parts = [map_leaves(function, part) for part in tree]
        return type(tree)(*parts) if hasattr(tree, "_fields") else type(tree)(parts)
    return None if tree is None else function(tree)


def leaves_of(tree: Any) -> list[Any]:
    leaves: list[Any] = []
    map_leaves(leaves.append, tree)
    return leaves


def structure_of(tree: Any) -> Any:
    """The same containers, without their leaves."""
    return map_leaves(lambda _: ..., tree)


def rebuilt(tree: Any, leaves: Iterable[Any]) -> Any:
    remaining = iter(leaves)
    return map_leaves(lambda _: next(remaining), tree)


def leaves_like(tree: Any, other: Any, what: str) -> list[Any]:
    """The leaves of `other`, in the order of those of `tree`, whose structure it must have."""
    if isinstance(tree, dict):
        if isinstance(other, dict) and other.keys() == tree.keys():
            return [leaf for key in tree for leaf in leaves_like(tree[key], other[key], what)]
    elif isinstance(tree, tuple | list) and not _is_array(tree):
        if isinstance(other, tuple | list) and len(other) == len(tree):
            pairs = zip(tree, other, strict=True)
            return [leaf for own, part in pairs for leaf in leaves_like(own, part, what)]
    elif (tree is None) == (other is None) and not isinstance(other, dict):
        return [] if tree is None else [other]
    raise ValueError(f"{what} does not have the right structure of tuples, lists and dictionaries")
