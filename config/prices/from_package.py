"""Prints the data in the installed genai-prices package, in the form in which it is published.

This gives `generate` the prices of one release, and needs only a package index.
"""

import dataclasses
import datetime
import decimal
import json

from genai_prices.data import providers
from genai_prices.types import ModelPrice


def published(value: object) -> object:
    if isinstance(value, decimal.Decimal):
        return float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if not isinstance(value, ModelPrice) and not dataclasses.is_dataclass(value):
        raise TypeError(f"cannot write {value!r}")
    fields = vars(value).items()
    return {name.rstrip("_"): it for name, it in fields if it is not None and name[0] != "_"}


print(json.dumps([{"id": it.id, "models": it.models} for it in providers], default=published))
