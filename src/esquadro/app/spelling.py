"""Options as the page's controls, by their labels."""

from typing import Any

from esquadro.app.analyses import ANALYSES
from esquadro.app.choices import ROLES
from esquadro.app.fields import FIELDS
from esquadro.front_end import FrontEnd
from esquadro.message import Message

DOWNLOAD = Message("Download")
KIND = Message("Type")
LABELS: dict[str, object] = {
    **{key: analysis.title for key, analysis in ANALYSES.items()},
    **ROLES,
    **{name: field.label for name, field in FIELDS.items()},
    **dict.fromkeys(("output", "json", "outest", "effects"), DOWNLOAD),
    **dict.fromkeys(("text", "number"), KIND),
    "treatment": ROLES["factor"],
    "covariate": ROLES["predictor"],
    "mixed": ROLES["random"],
    "iv": FIELDS["instruments"].label,
    "pcomit": FIELDS["components"].label,
    "ols_by": ANALYSES["groups"].title,
}


class OnThePage(FrontEnd):
    def __init__(self, shell: FrontEnd) -> None:
        self._shell = shell
        self.mentioned: list[str] = []

    def mention(self, name: str) -> str:
        self.mentioned.append(name)
        if name == "plot":
            return str(Message("the figures"))
        return "" if name == "any_name" else f"“{LABELS.get(name, name)}”"

    def option(self, name: str, value: object) -> str:
        if value is True or value == str(Message("COLUMN")):
            return self.mention(name)
        self.mentioned.append(name)
        choices = FIELDS[name].choices if name in FIELDS else {}
        return f"“{LABELS.get(name, name)}: {choices.get(str(value).partition(':')[0], value)}”"

    def text(self, text: str) -> str:
        return f'"{text}"'

    def remedy(self, remedy: Any) -> str:
        """A document that is downloaded has the command."""
        return self._shell.remedy(remedy)
