"""HTML in which all that is not already markup stays text."""

from collections.abc import Iterable

from markupsafe import Markup, escape

_VOID = ("input", "img", "meta", "link")


def tag(element: str, /, *children: object, **attributes: object) -> Markup:
    """An attribute that is None or False is left out. `data_path` is data-path, `for_` is for."""
    spelt = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{escape("" if value is True else value)}"'
        for name, value in attributes.items()
        if value is not None and value is not False
    )
    end = "" if element in _VOID else f"{together(children)}</{element}>"
    return Markup(f"<{element}{spelt}>{end}")


def together(children: Iterable[object]) -> Markup:
    return Markup("").join(escape(child) for child in children if child is not None)


def button(label: object, action: str, **attributes: object) -> Markup:
    """The `action` names a function of the page's script."""
    return tag("button", label, type="button", data_action=action, **attributes)
