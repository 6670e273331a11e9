"""Any text as LaTeX that pdfLaTeX, LuaLaTeX and XeLaTeX all set whole."""

import re
import unicodedata
from functools import cache

FOREIGN_LETTER = (
    r"\providecommand{\foreignletter}[2]{\ifdefined\Umathcode"
    r'\iffontchar\font"#2 #1\else[U+#2]\fi\else[U+#2]\fi}'
)
"""A letter that the font lacks shows as its code, where it would stop LaTeX or vanish."""

_COMMANDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
    "`": "textasciigrave",
    "'": "textquotesingle",
    '"': "textquotedbl",
}
_SYMBOLS = dict(
    re.findall(
        r"(\S)=(\S+)",
        r"≈=\approx ≥=\geq ≤=\leq ≠=\neq ≡=\equiv ∼=\sim −=- ′=' ″='' √=\surd ∞=\infty ∑=\sum "
        r"∂=\partial ∆=\Delta ∈=\in ∝=\propto ∙=\cdot ⋅=\cdot →=\rightarrow ←=\leftarrow "
        r"↑=\uparrow ↓=\downarrow ↔=\leftrightarrow ⩾=\geq ⩽=\leq ℓ=\ell ς=\varsigma ε=\varepsilon "
        r"λ=\lambda Λ=\Lambda φ=\varphi ϕ=\phi ϵ=\epsilon ο=o",
    )
)
_LIKE_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True))
_ESCAPES = (
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {sign: "{" + sign + "}" for sign in "[]*"}
    | {sign: f"\\{name}{{}}" for sign, name in _COMMANDS.items()}
    | {sign: f"${symbol}$" for sign, symbol in _SYMBOLS.items()}
    | _LIKE_LATIN
)
_SCRIPTS = {"<super>": "textsuperscript", "<sub>": "textsubscript"}
_IN_EVERY_ENGINE = re.compile("(?![ĦħĸĿŀŉŦŧſ])[\0-\u017f–—‘’‚“”„†‡•…‰€™]")
_GREEK = re.compile("GREEK (SMALL|CAPITAL) LETTER ([A-Z]+)")


def escaped(text: str) -> str:
    whole = "".join(map(_sign, unicodedata.normalize("NFC", text)))
    return whole.replace("--", "-{}-")


@cache
def _sign(sign: str) -> str:
    if sign in _ESCAPES:
        return _ESCAPES[sign]
    script = _SCRIPTS.get(unicodedata.decomposition(sign).partition(" ")[0])
    if script and sign not in "ªº™":
        return rf"\{script}{{{escaped(unicodedata.normalize('NFKC', sign))}}}"
    if _IN_EVERY_ENGINE.match(sign):
        return sign
    if "Α" <= sign <= "ω" and (greek := _GREEK.fullmatch(unicodedata.name(sign, ""))):
        return "$\\" + (greek[2].lower() if greek[1] == "SMALL" else greek[2].title()) + "$"
    if (plainer := unicodedata.normalize("NFKC", sign)) != sign:
        return escaped(plainer)
    return rf"\foreignletter{{{sign}}}{{{ord(sign):04X}}}"
