"""What to ask about a row that may be a summary."""

from esquadro.message import Message, quoted
from esquadro.questions import Choice, Question
from esquadro.sources.summaries.verdicts import Fate, Verdict

_DOUBTS = {
    Fate.UNPROVED: Message(
        "In {file}, line {line} is labelled {label}, but its figures are not that summary of "
        "the rows above it."
    ),
    Fate.UNNAMED: Message(
        "In {file}, line {line} is labelled {label}, and adds up as a summary would."
    ),
    Fate.FOLLOWS: Message(
        "In {file}, line {line} is labelled {label}, and stands under the table's total or mean."
    ),
    Fate.NESTED: Message(
        "In {file}, the other rows add up to two or three times line {line}, so the table seems "
        "to hold subtotals, such as regions beside their states. Delete the total and the "
        "subtotals."
    ),
}
_UNLABELLED = Message(
    "In {file}, line {line} has no label, but is the sum or the mean of the other rows."
)


def question_of(verdict: Verdict, file: Message, line: int, is_footer: bool) -> Question:
    """`is_footer` where the row is the last line of the one file, and the only one in doubt."""
    label = verdict.example.label
    doubt = _UNLABELLED if verdict.fate is Fate.UNNAMED and not label else _DOUBTS[verdict.fate]
    unclear = doubt.filled(file=file, line=line, label=quoted(label))
    drop = {"footer": 1} if is_footer else {"summaries": "drop"}
    keep = {"footer": 0} if is_footer else {"summaries": "keep"}
    stays = Choice(Message("it is an observation"), keep)
    if verdict.fate is Fate.NESTED:
        return Question(unclear, [stays], file, line)
    leaves = Choice(Message("it is a summary, to leave out"), drop)
    return Question(unclear, [leaves, stays], file, line)
