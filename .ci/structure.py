"""Two rules that import-linter has no contract for: no circle of modules, and no class name used twice.

Its own check on circles compares siblings, so it misses one that runs through a package's `__init__.py`.
"""

import ast
import graphlib
import sys
from collections import defaultdict
from pathlib import Path

import grimp

SOURCE = Path(__file__).parents[1] / "src"


def circles():
    """Imports inside functions and under TYPE_CHECKING count."""
    graph = grimp.build_graph("bayesift", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in sorted(graph.modules)}
    while True:
        try:
            graphlib.TopologicalSorter(imports).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            yield "A circle of imports: " + " -> ".join(circle)
            imports[circle[0]].remove(circle[1])


def reused_class_names():
    """A leading underscore does not make a name a different one."""
    places = defaultdict(list)
    for file in sorted(SOURCE.rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(str(file.relative_to(SOURCE)))
    return [f"Class {name} is in {' and '.join(files)}" for name, files in places.items() if len(files) > 1]


if __name__ == "__main__":
    sys.exit("\n".join([*circles(), *reused_class_names()]) or None)
