"""Text for an encoding that lacks some of its characters, as Windows' code pages do."""

import re
import unicodedata

_SIGNS = {
    "≈": "~",
    "≠": "!=",
    "≤": "<=",
    "≥": ">=",
    "±": "+/-",
    "×": "x",
    "·": "*",
    "√": "sqrt",
    "∞": "inf",
    "Σ": "sum",
    "λ": "lambda",  # Unicode spells it without the b.
    "−": "-",
    "–": "-",
    "—": "-",
    "′": "'",
    "‘": "'",
    "’": "'",
    "“": '"',
    "”": '"',
}
_POWER_OR_OTHER = re.compile(r"(?P<power>[⁻⁰¹²³⁴-⁹]+)|[^\0-\x7f]")
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")


def spelt_out(text: str, encoding: str) -> str:
    """With σ as sigma, 10⁻⁶ as 10^-6 and ã as a, wherever the encoding lacks them."""

    def replacement(match: re.Match[str]) -> str:
        if _fits(match[0], encoding):
            return match[0]
        if match["power"]:
            return "^" + "".join(map(_in_ascii, unicodedata.normalize("NFKD", match[0])))
        return _in_ascii(match[0])

    return text if text.isascii() else _POWER_OR_OTHER.sub(replacement, text)


def _fits(text: str, encoding: str) -> bool:
    return text.encode(encoding, "ignore").decode(encoding) == text


def _in_ascii(character: str) -> str:
    if character in _SIGNS:
        return _SIGNS[character]
    if greek := _GREEK.fullmatch(unicodedata.name(character, "")):
        return greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
    parts = unicodedata.normalize("NFKD", character)
    bare = "".join(part for part in parts if not unicodedata.combining(part))
    return bare if bare.isascii() else ascii(character)[1:-1]
