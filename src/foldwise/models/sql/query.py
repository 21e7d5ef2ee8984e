"""Named values, laid out as a chain of steps that each read the one before."""

import re
from collections.abc import Mapping

from foldwise.core.errors import InputError
from foldwise.core.words import say
from foldwise.models.sql.limits import MOST_COLUMNS, MOST_STEPS, check_size, operations_in
from foldwise.models.sql.syntax import identifier, table_name

# SQLite and PostgreSQL would merge steps, and compute a value anew in each place that uses it, but not a step that ends
# so. PostgreSQL also expects a tenth of the rows from each limit that it cannot foresee. That keeps the plan's cost
# under the one at which it compiles the trees (JIT), which takes far longer than running them.
FENCE = "LIMIT (SELECT 1000000000000000) OFFSET 0"
SOURCE = "source"
# No user's text holds this character, so it can mark where an expression uses a value.
_MARK = "\0"
_USE = re.compile(r"\0(\d+)\0")


class Query:
    """Gathers values. Those that no output needs are left out."""

    def __init__(self, *, any_size: bool = False) -> None:
        self._any_size = any_size
        self._places: dict[str, int] = {}
        self._operations = self._characters = 0
        # For each value, the place of one that must stand in an earlier step although it is not used.
        self._awaited: list[list[int]] = []
        self._last_awaited: list[int] = []

    def value(self, expression: str) -> str:
        """A name for the expression, which is then computed once for each row."""
        if _USE.fullmatch(expression):
            return expression
        if expression not in self._places:
            self._places[expression] = len(self._places)
            self._awaited.append(self._last_awaited)
            self._operations += operations_in(expression)
            self._characters += len(expression)
            if not self._any_size:
                check_size(self._operations, self._characters)
        return f"{_MARK}{self._places[expression]}{_MARK}"

    def wait_for(self, name: str) -> None:
        """Put the values that are named from now on in later steps than this one, so that no step grows too wide."""
        self._last_awaited = [int(name.strip(_MARK))]

    def cell(self, column: str, form: str = "{}") -> str:
        """A name for a `form` of the table's own column."""
        # Unless it is qualified, SQLite takes the name of a column that is absent for a text.
        return self.value(form.format(f"{SOURCE}.{identifier(column)}"))

    def statement(self, table: str, outputs: Mapping[str, str]) -> str:
        """The SELECT of these expressions, under these names."""
        expressions = list(self._places)
        uses = [[int(place) for place in _USE.findall(expression)] for expression in expressions]
        step: list[int] = []
        for used, awaited in zip(uses, self._awaited, strict=True):
            # Only the first step can read the table.
            step.append(1 + max(step[place] for place in used + awaited) if used else 1)
        wanted = [int(place) for output in outputs.values() for place in _USE.findall(output)]
        count = max((step[place] for place in wanted), default=1)
        if count > MOST_STEPS:
            raise InputError(say("export.too_many_steps", count=count, most=MOST_STEPS))
        # The last step that must hold each value.
        held_until = dict.fromkeys(wanted, count)
        for place in reversed(range(len(expressions))):
            for used_place in uses[place] if place in held_until else ():
                held_until[used_place] = max(held_until.get(used_place, 0), step[place] - 1)

        stem = "stage" if "step" in table.lower() else "step"
        source, written = f"{table_name(table)} AS {SOURCE}", []
        for at in range(1, count + 1):
            held = [place for place in sorted(held_until) if step[place] <= at <= held_until[place]]
            if len(held) > MOST_COLUMNS:
                raise InputError(say("export.too_many_columns", count=len(held), most=MOST_COLUMNS))
            passed = ", ".join(f"v{place}" for place in held if step[place] < at)
            made = [f"{expressions[place]} AS v{place}" for place in held if step[place] == at]
            listed = ",\n    ".join(filter(None, [passed, *made])) or "1 AS one"
            written.append(f"{stem}_{at} AS (\n  SELECT\n    {listed}\n  FROM {source}\n  {FENCE}\n)")
            source = f"{stem}_{at}"
        listed = ",\n  ".join(f"{expression} AS {identifier(name)}" for name, expression in outputs.items())
        chain = ", ".join(written)
        return _USE.sub(r"v\1", f"SELECT\n  {listed}\nFROM (WITH {chain}\nSELECT * FROM {source}) AS scored\n")
