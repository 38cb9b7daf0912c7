"""Stand-ins for the parts of ONNX Runtime's interface that shadercache lacks."""

from collections.abc import Callable
from typing import NoReturn

from shadercache.errors import UnsupportedModelError


def absence(name: str) -> str:
    return f"this is shadercache's stand-in for ONNX Runtime, which has no {name!r}"


def ignored(*arguments: object, **keywords: object) -> None:
    """Accepted for ONNX Runtime's sake. It has no meaning here."""


def refused(feature: str, advice: str) -> Callable[..., NoReturn]:
    """A function or method that would change the results if it were ignored."""

    def refuse(*arguments: object, **keywords: object) -> NoReturn:
        raise refusal(feature, advice)

    return refuse


def refusal(feature: str, advice: str) -> UnsupportedModelError:
    return UnsupportedModelError(f"shadercache does not support ONNX Runtime's {feature}; {advice}")
