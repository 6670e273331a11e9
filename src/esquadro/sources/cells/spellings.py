"""One spelling for each level that people type as Angus, ANGUS and angus."""

import re
from collections.abc import Iterable

from esquadro.message import Message, quoted
from esquadro.questions import Choice, Question, UnclearError

# Alleles, gametes and genotypes, such as A, Ab, AAbb and N/n, whose case is their meaning.
_GENETIC = re.compile(r"[a-d]{1,4}|(?:([a-z][0-9]?)/?\1[/ ]?)+")
_LETTERS = re.compile(r"[^\W\d_]+")
_WORD = re.compile(r".{4,}|(?=.*[aeiouáàâãéêíóôõú]).{3}")
_PARTICLES = ("de", "da", "do", "em", "na", "no", "of", "in", "as", "at", "to", "on", "by", "or")


class Spellings:
    """The levels of one column, each under the first spelling met."""

    def __init__(
        self, preferred: Iterable[str], settled: Iterable[str] = (), case: str | None = None
    ) -> None:
        """`preferred` spellings are those that a formula or condition has, and so must match.

        The `settled` levels, those of a fitted model, all stay as they are. `case` is the user's
        answer on whether to keep or ignore it.
        """
        self.settled = tuple(settled)
        self._case = case
        self._preferred = {self._key(level): level for level in preferred}
        self._known = {level: level for level in self.settled}
        self._first = {self._key(level): level for level in self.settled}
        """The first spelling that the data have, for each key."""
        self._case_is_meaning = False

    def __len__(self) -> int:
        return len(self._known)

    @property
    def levels(self) -> list[str]:
        """Those met so far, under their usual spellings."""
        return list(dict.fromkeys(self._known.values()))

    def changes(self, levels: list[str], name: str, file: Message | None = None) -> dict[str, str]:
        """`name` and `file` say where the levels are, should there be a question."""
        new = [level for level in levels if level not in self._known]
        if new and self._case is None and not self._case_is_meaning:
            self._case_is_meaning = self._shows_meaning(new)
        for level in new:
            self._known[level] = self._usual(level, name, file)
        return {level: usual for level in levels if (usual := self._known[level]) != level}

    def clashes(self, levels: Iterable[str]) -> dict[str, str]:
        """The new levels that differ from earlier ones only in spelling, with those."""
        new = (level for level in levels if level not in self._known)
        firsts = {level: self._first.setdefault(self._key(level), level) for level in new}
        return {level: first for level, first in firsts.items() if first != level}

    def _usual(self, level: str, name: str, file: Message | None) -> str:
        key = self._key(level)
        first = self._first.setdefault(key, level)
        usual = self._preferred.get(key, level) if first == level else self._known[first]
        if self._case_is_meaning and not _differ_as_words(level, usual):
            return level
        if self._case is None and not _differ_as_words(level, first):
            raise _case_question(first, level, name, file)
        return usual

    def _key(self, level: str) -> str:
        """A code such as aB3x, in no case that a word is typed in, matches only itself."""
        tidy = " ".join(level.split()).removesuffix(".")
        if self._case:
            return tidy if self._case == "keep" else tidy.casefold()
        is_code = not _is_in_word_case(level) or _GENETIC.fullmatch(tidy.casefold())
        return "\0" + level if is_code else tidy.casefold()

    def _shows_meaning(self, new: list[str]) -> bool:
        """Nobody types rY for RY, so beside it Ry and ry are no slips either."""
        odd = {level.casefold() for level in new if not _is_in_word_case(level)}
        twins = [level for level in (*self._known, *new) if level.casefold() in odd] if odd else []
        return len(set(twins)) > len(odd)


def _is_in_word_case(level: str) -> bool:
    return all(word.isupper() or word[1:] == word[1:].lower() for word in re.split(r"\W", level))


def _differ_as_words(one: str, other: str) -> bool:
    """Case tells symbols apart, such as R and r or CO and Co, but not words."""
    pairs = zip(_LETTERS.findall(one), _LETTERS.findall(other), strict=False)
    differing = [a.casefold() for a, b in pairs if a != b]
    symbols = [part for part in differing if part not in _PARTICLES or " " not in one]
    return not symbols or any(map(_WORD.fullmatch, differing))


def _case_question(one: str, other: str, name: str, file: Message | None) -> UnclearError:
    unclear = Message(
        "In {file}, column {name} has both {one} and {other}, which differ only in letter case.",
        file=file or Message("the data"),
        name=quoted(name),
        one=quoted(one),
        other=quoted(other),
    )
    choices = [
        Choice(Message("they are different levels"), {"case": "keep"}),
        Choice(Message("they are one level"), {"case": "ignore"}),
    ]
    return UnclearError(Question(unclear, choices, file, column=name))
