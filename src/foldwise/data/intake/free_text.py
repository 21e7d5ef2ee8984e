"""Which of the features are free text."""

from foldwise.core.errors import InputError
from foldwise.core.findings import Finding
from foldwise.core.words import say
from foldwise.data.intake.choices import ColumnChoices
from foldwise.data.keys import names_a_person
from foldwise.data.table import Table
from foldwise.data.texts import is_free_text


def text_columns(table: Table, features: list[str], choices: ColumnChoices) -> list[str]:
    """Those that `--text` names, and those that hold sentences unless `--categorical` names them.

    Names and addresses may be as long as sentences, but a run should not hold them unasked.
    """
    named, coded = ({table.resolve(name) for name in names or ()} for names in (choices.text, choices.categorical))
    for name in sorted(named):
        if name in coded or name not in features:
            raise InputError(say("text.also_category" if name in coded else "text.no_feature", column=name))

    def holds_sentences(name: str) -> bool:
        if name in table.matrix_names or names_a_person(name):
            return False
        return is_free_text(table.column(name).cells) and table.kind(name) != "date"

    return [name for name in features if name in named or (name not in coded and holds_sentences(name))]


def text_findings(columns: list[str]) -> list[Finding]:
    return [Finding("free_text", "passed", name, say("text.read_as_words", column=name)) for name in columns]
