"""Names cut to fit a figure, and still told apart."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from esquadro.document.charts import Text
from esquadro.document.spelling import spell

LONGEST_LABEL = 28


def short(text: Text, most: int = LONGEST_LABEL) -> str:
    return _cut(spell(text), most)


def distinct(texts: Sequence[Text], most: int = LONGEST_LABEL) -> list[str]:
    """Those that would look alike show where they differ."""
    whole = list(map(spell, texts))
    cuts = [_cut(text, most) for text in whole]
    for cut, count in Counter(cuts).items():
        if count == 1:
            continue
        places = [place for place, own in enumerate(cuts) if own == cut]
        letters = zip(*(whole[place] for place in places), strict=False)
        shared = "".join(own[0] for own in takewhile(lambda own: len(set(own)) == 1, letters))
        start = max(shared.rfind(" ") + 1, len(shared) - most // 4)
        for place in places:
            text = whole[place]
            if len(text) > most and start > most // 3:
                cuts[place] = text[: most // 3] + "…" + _cut(text[start:], most - most // 3)
    counts = Counter(cuts)
    return [cut if counts[cut] == 1 else text for cut, text in zip(cuts, whole, strict=True)]


def _cut(text: str, most: int) -> str:
    """In the middle, since names of one family tend to differ at an end."""
    if len(text) <= most:
        return text
    end = (most - 1) // 2
    return text[: most - 1 - end].rstrip() + "…" + text[-end:].lstrip()
