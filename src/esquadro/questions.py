"""What a file leaves unclear, as a value from which any front end can offer the choices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from esquadro.errors import EsquadroError
from esquadro.front_end import Option
from esquadro.message import Message, joined


@dataclass(frozen=True)
class Choice:
    """One reading of the file."""

    meaning: Message
    """A clause that follows "If"."""
    options: Mapping[str, Any]
    """The keywords that take it, to put in place of any given under the same names."""

    @property
    def condition(self) -> Message:
        return Message("If {meaning}, give", meaning=self.meaning)

    @property
    def spelt(self) -> Message:
        return joined((Option(name, value) for name, value in self.options.items()), " ")


@dataclass(frozen=True)
class Question:
    unclear: Message
    """What is unclear, and where, in whole sentences."""
    choices: Sequence[Choice]
    file: Message | None = None
    line: int | None = None
    column: str | None = None

    @property
    def message(self) -> Message:
        advice = (joined([choice.condition, choice.spelt], " ") for choice in self.choices)
        return Message("{unclear} {advice}.", unclear=self.unclear, advice=joined(advice, ". "))

    def to_dict(self) -> dict[str, Any]:
        return {
            "unclear": str(self.unclear),
            "file": self.file and str(self.file),
            "line": self.line,
            "column": self.column,
            "choices": [
                {"meaning": str(choice.meaning), "options": dict(choice.options)}
                for choice in self.choices
            ],
        }


class UnclearError(EsquadroError):
    """The data can be read in more than one way. Its `question` has the choices."""

    def __init__(self, question: Question) -> None:
        super().__init__("{question}", question=question.message)
        self.question = question

    def __reduce__(self) -> tuple[Any, ...]:
        return UnclearError, (self.question,)
