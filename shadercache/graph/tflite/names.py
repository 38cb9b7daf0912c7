"""Names for a TFLite file's tensors. The CPU uses them without importing the reader."""

from collections.abc import Iterable


def distinct_names(tensors: Iterable[tuple[int, str]]) -> dict[int, str]:
    """TFLite goes by index, so names may repeat or be missing. Those get the index added."""
    names: dict[int, str] = {}
    taken = {""}
    for index, stored in dict(tensors).items():
        name = stored
        while name in taken:
            name = f"{name or 'tensor'}_{index}"
        names[index] = name
        taken.add(name)
    return names
