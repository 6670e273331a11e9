"""One spelling for each level that people type as Angus, ANGUS and angus."""

import re
from collections.abc import Iterable

# Alleles, gametes and genotypes, such as A, Ab, AAbb and N/n, whose case is their meaning.
_GENETIC = re.compile(r"[a-d]{1,4}|(?:([a-z][0-9]?)/?\1[/ ]?)+")


class Spellings:
    """The levels of one column, each under the first spelling met."""

    def __init__(self, preferred: Iterable[str], settled: Iterable[str] = ()) -> None:
        """`preferred` spellings are those that a formula or condition has, and so must match.

        The `settled` levels, those of a fitted model, all stay as they are.
        """
        self._known = {level: level for level in settled}
        self._first = {_key(level): level for level in (*preferred, *self._known)}

    def __len__(self) -> int:
        return len(self._known)

    @property
    def levels(self) -> list[str]:
        """Those met so far, under their usual spellings."""
        return list(dict.fromkeys(self._known.values()))

    def changes(self, levels: list[str]) -> dict[str, str]:
        for level in levels:
            if level not in self._known:
                self._known[level] = self._first.setdefault(_key(level), level)
        return {
            level: usual for level in levels if (usual := self._known.get(level, level)) != level
        }


def _key(level: str) -> str:
    """A code such as aB3x, in no case that a word is typed in, matches only itself."""
    key = " ".join(level.casefold().split()).removesuffix(".")
    as_words = all(
        word.isupper() or word[1:] == word[1:].lower() for word in re.split(r"\W", level)
    )
    return key if as_words and not _GENETIC.fullmatch(key) else "\0" + level
