"""These settings hold the surveyor's rates, and what the job adds to them. None has a shipped value."""

import unicodedata
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    SerializerFunctionWrapHandler,
    StringConstraints,
    field_validator,
    model_serializer,
)

from fieldkit.core.settings import Settings

# The workbook's formulas repeat the decimal arithmetic exactly only up to this many decimals.
MAX_DECIMALS = 3


def _figure_up_to(limit: int) -> BeforeValidator:
    """Return a validator of a figure that a person typed. A blank is a figure that was not given."""

    def parse(given: Any) -> Decimal | None:
        if given is None or not str(given).strip():
            return None
        try:
            number = Decimal(str(given))
            is_in_range = 0 <= number <= limit
        except ArithmeticError:
            raise ValueError(f"{given!r} is not a number. Write it like 1250.50, with no unit") from None
        if not is_in_range:
            raise ValueError(f"{given} is not between 0 and {limit:,}")
        if number != round(number, MAX_DECIMALS):
            raise ValueError(f"{given} has more than {MAX_DECIMALS} decimals")
        return abs(number)

    return BeforeValidator(parse)


_AS_JSON_NUMBER = PlainSerializer(float, when_used="json-unless-none")
Money = Annotated[Decimal | None, _figure_up_to(10**10), _AS_JSON_NUMBER]
Quantity = Annotated[Decimal | None, _figure_up_to(10**4), _AS_JSON_NUMBER]
Percent = Annotated[Decimal | None, _figure_up_to(100), _AS_JSON_NUMBER]
Allowance = Annotated[Decimal | None, _figure_up_to(1000), _AS_JSON_NUMBER]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=40)]


class Repair(Settings):
    """This is a table ``[repairs.<code>]`` of a profile."""

    title: str
    unit: Literal["m", "m2", "m3", "each"]
    trade: Name | None = Field(default=None, title="Trade")
    rate: Money = Field(default=None, title="Rate")
    minimum_quantity: Quantity = Field(default=None, title="Minimum quantity")
    allowance_percent: Allowance = Field(default=None, title="Cutting back (%)")

    @field_validator("unit", mode="before")
    @classmethod
    def _fold_unit(cls, unit: object) -> object:
        """Take a unit as the report prints it, such as m², and in either case."""
        return unicodedata.normalize("NFKC", unit).lower() if isinstance(unit, str) else unit

    @model_serializer(mode="wrap")
    def _store_only_given(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialise(self).items() if value is not None}


REPAIR_PRICE_FIELDS = ("rate", "minimum_quantity", "allowance_percent", "trade")


class PriceSettings(Settings):
    """This is the table ``[prices]`` of a profile. The additions are made in the order of these fields."""

    currency: Name = Field(default="", title="Currency")
    decimals: int = Field(default=2, ge=0, le=MAX_DECIMALS, title="Decimals of the currency")
    access: Money = Field(default=None, title="Access (sum)")
    preliminaries_percent: Percent = Field(default=None, title="Preliminaries (%)")
    preliminaries_sum: Money = Field(default=None, title="Preliminaries (sum)")
    contingency_percent: Percent = Field(default=None, title="Contingency (%)")
    tax_percent: Percent = Field(default=None, title="Tax (%)")
    tax_name: Name = Field(default="Tax", title="Name of the tax")
