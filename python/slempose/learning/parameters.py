"""scikit-learn's conventions for parameters, without depending on it."""

import inspect
from typing import Any, Self

from slempose.errors import InputError


class HasParameters:
    """For estimators whose constructor only stores its keywords, each under its own name."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **parameters: Any) -> Self:
        if unknown := sorted(parameters.keys() - self.get_params().keys()):
            raise InputError(f"{type(self).__name__} has no parameter {unknown[0]!r}")
        vars(self).update(parameters)
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self.get_params().items())})"
