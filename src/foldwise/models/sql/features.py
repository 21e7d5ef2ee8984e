"""A schema's features as values of a query. Only those that the model asks for are read."""

from collections.abc import Collection, Sequence

from foldwise.core.errors import InputError
from foldwise.core.words import quoted, say
from foldwise.data.cells.spelling import matching_names
from foldwise.data.derived import Derived, Operand
from foldwise.data.schema import Feature, Schema
from foldwise.models.sql.cells import Cells, without_codes
from foldwise.models.sql.dates import calendar
from foldwise.models.sql.query import Query
from foldwise.models.sql.syntax import real

AS_TEXT = "CAST({} AS TEXT)"


class Features:
    """`columns` gathers the table's own columns that were read. Those that were `binary` may be boolean there."""

    def __init__(self, schema: Schema, binary: Collection[str] = (), *, any_size: bool = False) -> None:
        self.schema, self._binary = schema, binary
        self.query = Query(any_size=any_size)
        self.cells = Cells(self.query)
        self.columns: dict[str, None] = {}
        self._derived = {each.name: each for each in schema.derived}
        self._encoded: dict[int, str] = {}
        self._computed: dict[str, str] = {}

    def value(self, column: int, reading: str = "value") -> str:
        """A number, or a date or a `reading` of it, and NULL if it is missing; for a category, its slot."""
        if column not in self._encoded:
            self._encoded[column] = self._encode(self.schema.features[column])
        found = self._encoded[column]
        return found if reading == "value" else calendar(self.query, found)[reading]

    def missing_slot(self, column: int) -> int | None:
        """For a category, the slot after its levels. That of an unseen level is the next."""
        feature = self.schema.features[column]
        return len(feature.levels) if feature.kind == "category" else None

    def is_missing(self, column: int) -> str:
        slot = self.missing_slot(column)
        return f"{self.value(column)} {'IS NULL' if slot is None else f'= {slot}'}"

    def kept(self, name: str) -> str:
        """A column as the table holds it."""
        self.columns[name] = None
        return self.query.cell(name)

    def free_text_refusal(self, column: int) -> InputError:
        return InputError(say("export.free_text", column=quoted(self.schema.features[column].name)))

    def _encode(self, feature: Feature) -> str:
        if feature.was_empty:
            return self.query.value(real("NULL"))
        if feature.kind == "category":
            return self.cells.slots(self._text(feature.name), feature, self._codes(feature.name))
        return self._measure(feature.name, feature.kind, feature.date_order)

    def _measure(self, name: str, kind: str, order: str | None) -> str:
        if name in self._derived:
            return without_codes(self.query, self._compute(self._derived[name]), self._codes(name))
        self.columns[name] = None
        if kind == "date":
            return self.cells.days(name, order, self._codes(name))
        if kind == "flag":
            return self.cells.flags(name, self._codes(name))
        return self.cells.numbers(name, self._codes(name), may_be_boolean=name in self._binary)

    def _text(self, name: str) -> str:
        if (derived := self._derived.get(name)) is None:
            self.columns[name] = None
            return self.query.cell(name, AS_TEXT)
        if derived.checked_kind() == "date":
            raise InputError(say("export.derived", name=quoted(name), part=quoted(derived.expression)))
        return self.query.value(AS_TEXT.format(self._compute(derived)))

    def _compute(self, derived: Derived) -> str:
        from foldwise.models.sql.derived import Translation  # The parser is slow to load.

        if derived.name not in self._computed:
            operands = {each.spelt: (each.kind, self._operand(each)) for each in derived.operands}
            self._computed[derived.name] = Translation(self.cells, derived, operands).value()
        return self._computed[derived.name]

    def _operand(self, operand: Operand) -> str:
        if operand.kind == "text":
            return self.cells.texts(self._text(operand.name), self._codes(operand.name))
        return self._measure(operand.name, operand.kind, operand.date_order)

    def _codes(self, name: str) -> Sequence[str]:
        """As `Table` has it: COLUMN=CODE is that column's alone, and a derived column has no other."""
        pairs = (code.rpartition("=") for code in self.schema.na)
        general = () if name in self._derived else self.schema.na
        return [*general, *(code for own, _, code in pairs if own and matching_names(own, [name]))]
