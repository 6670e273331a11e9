"""What analyses want of a pass over the rows, so that any number of them can share one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, overload

import numpy as np

from esquadro.formula.evaluate import Rows
from esquadro.rows.chunks import Chunk

Value = TypeVar("Value", covariant=True)
Key = TypeVar("Key")
Own = TypeVar("Own")


@dataclass(frozen=True, eq=False)
class Summary:
    """Something to learn from a pass: a value for each chunk, and how neighbours merge."""

    of_chunk: Callable[[Chunk], Any]
    merge: Callable[[Any, Any], Any] = np.add
    of_batch: Callable[[Rows, list[Any]], Any] | None = None
    """In place of merging within a batch, for work that is quicker in bulk."""
    finish: Callable[[Any], Any] = lambda value: value
    """Of the value of all the rows."""


@dataclass(frozen=True, eq=False)
class Plan(Generic[Value]):
    """The summaries and other plans that it needs, and how it concludes from them."""

    needs: Sequence["Summary | Plan[Any] | None"]
    """None stands for one that does not apply."""
    conclude: Callable[["Found"], Value]

    def summaries(self) -> list[Summary]:
        """Each once, however many plans need it."""
        found: list[Summary] = []
        for need in filter(None, self.needs):
            found += need.summaries() if isinstance(need, Plan) else [need]
        return list(dict.fromkeys(found))


class Found:
    """What a pass gave for each summary. A plan is concluded when it is first asked for."""

    def __init__(self, values: Mapping[Summary, Any]) -> None:
        self._values: dict[Summary | Plan[Any], Any] = dict(values.items())

    @overload
    def __getitem__(self, need: Plan[Own]) -> Own: ...
    @overload
    def __getitem__(self, need: Summary) -> Any: ...
    def __getitem__(self, need: Summary | Plan[Any]) -> Any:
        if isinstance(need, Plan) and need not in self._values:
            self._values[need] = need.conclude(self)
        return self._values[need]


def planned(plans: Mapping[Key, Plan[Own]]) -> Plan[dict[Key, Own]]:
    """All of them as one."""
    return Plan(list(plans.values()), lambda found: {k: found[plan] for k, plan in plans.items()})


def settled(value: Own) -> Plan[Own]:
    """A plan that needs no rows."""
    return Plan([], lambda _: value)
