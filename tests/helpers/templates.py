"""Every template that the product can show, found in its source."""

import ast
from pathlib import Path

import click

import esquadro
from esquadro.cli import commands
from esquadro.cli.localised import lang_option

SOURCE = Path(esquadro.__file__).parent
# Here a template is a parameter, or comes from a saved model.
_PASSING_ON = {
    "message.py",
    "errors.py:EsquadroError",
    "blocks.py:headers",
    "translation.py",
    "localised.py:localised",
}


def _literals(node, scope):
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.IfExp(_, one, other):
            return [*_literals(one, scope), *_literals(other, scope)]
        case ast.Name(name):
            assignments = (n for n in ast.walk(scope) if isinstance(n, ast.Assign))
            values = [n.value for n in assignments if getattr(n.targets[0], "id", None) == name]
            texts = [
                v
                for v in values
                if isinstance(v, ast.Constant | ast.IfExp | ast.BinOp | ast.JoinedStr)
            ]
            return [text for value in texts for text in _literals(value, scope)] or [None]
    return [None]


def _in_file(path):
    for top in ast.parse(path.read_text("utf-8")).body:
        if {path.name, f"{path.name}:{getattr(top, 'name', '')}"} & _PASSING_ON:
            continue
        for scope in top.body if isinstance(top, ast.ClassDef) else [top]:
            for call in (node for node in ast.walk(scope) if isinstance(node, ast.Call)):
                name, place = (
                    getattr(call.func, "id", None),
                    f"{path.relative_to(SOURCE)}:{call.lineno}",
                )
                if name in (
                    "Message",
                    "EsquadroError",
                    "AbsentError",
                    "CutGroupsError",
                    "UnknownTermError",
                    "headers",
                    "translated",
                ):
                    for argument in call.args:
                        yield from ((text, place) for text in _literals(argument, scope))
                elif name == "map" and getattr(call.args[0], "id", None) == "Message":
                    yield None, place


def templates():
    """With where each stands. None is one that is computed, and so cannot be translated."""
    found = [item for path in sorted(SOURCE.rglob("*.py")) for item in _in_file(path)]
    for command in (commands, *commands.commands.values()):
        texts = [command.help, *(p.metavar for p in command.params), lang_option.help]
        texts += [p.help for p in command.params if isinstance(p, click.Option)]
        found += [(text.partition("\n")[0], command.name) for text in texts if text]
    return found
