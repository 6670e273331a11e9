"""The roles of a trial's columns, and the formula that they make."""

from collections.abc import Sequence
from typing import NamedTuple

from esquadro.errors import EsquadroError
from esquadro.formula.syntax import spell_name
from esquadro.formula.typed import as_factor, random_intercept
from esquadro.front_end import Option
from esquadro.message import quoted
from esquadro.sources import Source


class TrialRoles(NamedTuple):
    """The fields are named as the options are."""

    treatment: Sequence[str]
    dose: Sequence[str]
    block: Sequence[str]
    main_plot: Sequence[str]
    replicate: Sequence[str]
    covariate: Sequence[str]

    @property
    def factors(self) -> list[str]:
        """The treatments and doses, those of the main plots first."""
        return list(dict.fromkeys((*self.main_plot, *self.treatment, *self.dose)))

    def blockings(self, source: Source) -> list[list[str]]:
        """The columns of each: "rep:block" is for blocks numbered within replicates."""
        finder = source.finder
        each = ([name] if finder.matches(name) else name.split(":") for name in self.block)
        return [list(map(finder.find, names)) for names in each]

    def block_columns(self, source: Source) -> list[str]:
        return list(dict.fromkeys(name for names in self.blockings(source) for name in names))

    def found_in(self, source: Source) -> "TrialRoles":
        """With the names that the data have."""
        own = {
            role: list(dict.fromkeys(map(source.finder.find, names)))
            for role, names in self._asdict().items()
            if role != "block"
        }
        roles = TrialRoles(block=list(dict.fromkeys(map(":".join, self.blockings(source)))), **own)
        roles._require_one_each(source)
        roles._require_plots()
        for role in ("dose", "covariate"):
            for name in own[role]:
                if source.type_of(name).kind not in ("number", "integer"):
                    raise EsquadroError(
                        "{name} does not hold numbers, so it cannot be a {role}. If its values are "
                        "names, give it as {option.treatment} or {option.block}.",
                        name=quoted(name),
                        role=Option(role),
                    )
        return roles

    def _require_one_each(self, source: Source) -> None:
        if not (self.treatment or self.dose):
            raise EsquadroError("Name what was compared, with {option.treatment} or {option.dose}.")
        seen = dict.fromkeys(self.treatment, "treatment") | dict.fromkeys(self.dose, "dose")
        others = {
            "block": self.block_columns(source),
            "replicate": self.replicate,
            "covariate": self.covariate,
        }
        for role, names in others.items():
            for name in names:
                if seen.setdefault(name, role) != role:
                    raise EsquadroError(
                        "{name} cannot be both a {one} and a {other}. Keep one role.",
                        name=quoted(name),
                        one=Option(seen[name]),
                        other=Option(role),
                    )

    def _require_plots(self) -> None:
        for name in self.main_plot:
            if name not in (*self.treatment, *self.dose):
                raise EsquadroError(
                    "{option.main_plot} says which treatment was put on the main plots, and {name} "
                    "is not among the treatments. If it is one, give it as {option.treatment} too.",
                    name=quoted(name),
                )
        if self.main_plot and not (self.block or self.replicate):
            raise EsquadroError(
                "Nothing tells the main plots of one treatment apart. Name the {option.block}; or, "
                "if they were fully randomised, the {option.replicate}."
            )
        if self.replicate and not self.main_plot:
            raise EsquadroError(
                "{option.replicate} is for a split plot, with {option.main_plot}. A fully "
                "randomised trial needs neither."
            )

    def plot_columns(self, source: Source) -> list[str]:
        """Those that together name a main plot."""
        return [*self.block_columns(source), *self.replicate, *self.main_plot]

    def terms(self, source: Source) -> str:
        def factor(name: str) -> str:
            return as_factor(name, source.type_of(name).kind == "text")

        terms = [":".join(map(factor, names)) for names in self.blockings(source)]
        terms += [*map(spell_name, self.covariate), " * ".join(map(factor, self.factors))]
        if self.main_plot:
            terms.append(random_intercept(self.plot_columns(source)))
        return " + ".join(terms)
