"""The work that reading, preparing and planning a model may do, in proportion to its size.

A few hundred bytes can describe a vast tensor or graph. So each pass draws on a budget before it
allocates or loops, and work that is only an optimisation is left out when the budget is short.
"""

from shadercache.graph.limits import LimitError, check_node_count

_BASE_ELEMENTS, _ELEMENTS_PER_VALUE = 2**25, 16
_BASE_OPERATIONS, _OPERATIONS_PER_POSITION = 20_000, 64
_OPERATIONS_PER_NODE = 4
_BYTES_PER_NODE = 8  # A node that is written in the file takes more.
_PASSES_PER_TABLE = 4
# Optional work leaves this much, so that a small model stores at most a few million elements.
_RESERVE = _BASE_ELEMENTS - 2**22


class Budget:
    """Counts elements made or read on the host, and bounds nodes and operations, such as launches.

    Args:
        file_bytes: The size of the model's file.
        values: How many numbers the weights and inputs hold.
        positions: The longest axis of an input, along which a recurrent layer may step.
    """

    def __init__(self, file_bytes: int = 0, values: int = 0, positions: int = 0) -> None:
        self.operations = _BASE_OPERATIONS + file_bytes + _OPERATIONS_PER_POSITION * positions
        self._nodes = _BASE_OPERATIONS + file_bytes // _BYTES_PER_NODE
        self._elements = _BASE_ELEMENTS + _ELEMENTS_PER_VALUE * values
        self._spent = 0

    def allow_for(self, values: int) -> None:
        """Grow by the share of weights that were found since, as in a file of external data."""
        self._elements += _ELEMENTS_PER_VALUE * values

    def spend(self, elements: int) -> None:
        """Draw on the budget, or raise `LimitError`."""
        self._spent += elements
        if self._spent > self._elements:
            raise _exceeded(self._spent, self._elements, "elements on the host")

    def spend_on_table(self, entries: int) -> None:
        """Draw on the budget for a table of indices or weights, which takes several passes."""
        self.spend(_PASSES_PER_TABLE * entries)

    def try_spend(self, elements: int) -> bool:
        """Draw on the budget for optional work, and return whether there was enough."""
        enough = self._spent + elements <= self._elements - _RESERVE
        self._spent += elements if enough else 0
        return enough

    def allow_for_turn(self, nodes: int) -> None:
        """Grow by the launches of one more turn of a loop whose body has so many nodes."""
        self.operations += _OPERATIONS_PER_POSITION + _OPERATIONS_PER_NODE * nodes

    def check_nodes(self, count: int) -> None:
        check_node_count(count)
        if count > self._nodes:
            raise _exceeded(count, self._nodes, "nodes")

    def check_operations(self, count: int, what: str) -> None:
        if count > self.operations:
            raise _exceeded(count, self.operations, what)


def _exceeded(count: int, limit: int, what: str) -> LimitError:
    return LimitError(
        f"the model needs {count:,} {what} or more, and the work budget for its size is {limit:,}"
    )
