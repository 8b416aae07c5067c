"""Shows the three analyses in the reference as Python's `help` does.

Their signatures and docstrings are made from `options.py` on import, so reading the source does not find them.
"""

import inspect

import griffe

from bayesift import api
from bayesift.options import KEYWORDS

griffe.stdlib_decorators["bayesift.runtime.lazy.cached_property"] = {"cached", "property"}


class DeclaredKeywords(griffe.Extension):
    def on_function_instance(self, *, func, **_):
        if func.parent.path != api.__name__ or func.name not in KEYWORDS:
            return
        analysis = getattr(api, func.name)
        func.docstring.value = inspect.getdoc(analysis)
        func.parameters = griffe.Parameters(*map(_parameter, inspect.signature(analysis).parameters.values()))


def _parameter(parameter):
    return griffe.Parameter(
        parameter.name,
        annotation=inspect.formatannotation(parameter.annotation),
        kind=griffe.ParameterKind[parameter.kind.name.lower()],
        default=None if parameter.default is parameter.empty else repr(parameter.default),
    )
