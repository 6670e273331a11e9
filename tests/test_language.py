"""Portuguese."""

import io
import re
from string import Formatter

import pytest
from babel.messages.mofile import read_mo
from babel.messages.pofile import read_po
from oracle import SERIES, refused
from templates import SOURCE, templates

import esquadro as eq
from esquadro import translation

FOLDER = SOURCE / "locales/pt/LC_MESSAGES"
CATALOGUE = read_po(io.BytesIO((FOLDER / "esquadro.po").read_bytes()))
OURS = {one.id: one.string for one in CATALOGUE if one.id and not one.user_comments}


def fields(template):
    """An option's value may have a word to translate, as in {option.order:COLUMN}."""
    parsed = Formatter().parse(template)
    return {(name, form.replace("COLUNA", "COLUMN")) for _, name, form, _ in parsed if name}


def test_every_message_is_translated():
    found = templates()
    assert [place for text, place in found if text is None] == []
    wordy = {text for text, _ in found if re.search("[A-Za-z]", re.sub(r"\{[^}]*\}", "", text))}
    assert {text for text in wordy if not OURS.get(text)} == set()
    assert OURS.keys() - {text for text, _ in found} == set()


def test_translations_keep_their_fields_and_options():
    for english, portuguese in OURS.items():
        assert fields(english) == fields(portuguese), english
        assert set(re.findall("--[a-z]+", english)) == set(re.findall("--[a-z]+", portuguese)), (
            english
        )


def test_the_compiled_catalogue_is_up_to_date():
    compiled = read_mo(io.BytesIO((FOLDER / "esquadro.mo").read_bytes()))
    assert {english: compiled[english].string for english in OURS} == OURS


@pytest.mark.parametrize(
    ("name", "language"),
    [("pt_BR.UTF-8", "pt"), ("Portuguese_Brazil.1252", "pt"), ("C", "en"), ("de_DE", "en")],
)
def test_the_default_is_the_locales(monkeypatch, name, language):
    monkeypatch.setenv("LANGUAGE", name)
    assert translation._of_locale.__wrapped__() == language


def test_the_command_line(cli, examples):
    arguments = (examples / "consumo.tsv", "-y", "Consumo", "-x", "Renda")
    shown = cli("fit", *arguments, "--lang", "pt").out
    assert all(words in shown for words in ("Mínimos quadrados", "Erro-padrão", "0,495444"))
    assert "Não existe a coluna" in cli("--lang=pt-BR", "fit", *arguments, "-x", "nada").err
    assert "Não existe a opção" in cli("fit", "--nada", "--lang", "pt").err
    assert "Uso: " in cli("ridge", "-h", "--lang", "pt").out
    assert cli("fit", *arguments, "--lang", "fr").code == 2
    english, portuguese = (cli("fit", *arguments, "--json", "--lang", x).json for x in ("en", "pt"))
    assert english == portuguese


def test_a_result_and_a_saved_model_speak_either_language(tmp_path):
    eq.ols("y ~ x", SERIES, cov="cluster:farm").save(tmp_path / "m.json")
    with eq.language("pt"):
        assert "24 graus de" in " ".join(str(eq.load(tmp_path / "m.json")).split())
        with refused("Não existe"):
            eq.ols("y ~ nada", SERIES)
    assert "24 degrees of" in " ".join(str(eq.load(tmp_path / "m.json")).split())
