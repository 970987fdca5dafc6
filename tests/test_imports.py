"""The package's modules import each other in one direction only."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pullback

ROOT = Path(pullback.__file__).parent
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imports(path):
    """All that a file imports from the package, also inside functions and for types alone."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in {*FILES, "pullback._native"} else node.module


def test_there_is_no_import_circle():
    graph = {name: set(imports(path)) & set(FILES) for name, path in FILES.items()}
    assert "pullback._layer" in graph["pullback._geometry"]
    graphlib.TopologicalSorter(graph).prepare()


def test_importing_the_package_imports_no_optional_one():
    code = "import sys, pullback; assert not {'torch', 'xarray', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
