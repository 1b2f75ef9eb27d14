import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import pipeline

PACKAGE = Path(pipeline.__file__).parent
LAYERS = [
    {"core"},
    {"estimators"},
    {"training"},
    {"files"},
    {"metrics"},
    {"scoring"},
    {"strategy"},
    {"worlds", "encoders"},
    {"results"},
    {"report"},
    {"tracking"},
    {"sweep"},
    {"cli"},
]
LEVEL = {name: level for level, layer in enumerate(LAYERS) for name in layer}


def imports(part):
    for path in (PACKAGE / part).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path.name, f"{node.module}.{alias.name}".split(".")) for alias in node.names)


def test_every_folder_has_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} <= set(LEVEL)


@pytest.mark.parametrize("part", sorted(LEVEL))
def test_imports_go_one_way(part):
    own = [(file, name[1]) for file, name in imports(part) if name[0] == "pipeline" and name[1] != part]
    assert [(file, other) for file, other in own if LEVEL[other] >= LEVEL[part]] == []


@pytest.mark.parametrize("part", sorted(set(LEVEL) - {"cli", "sweep", "tracking"}))
def test_hydra_and_mlflow_stay_in_the_shell(part):
    assert [file for file, name in imports(part) if name[0] in ("hydra", "omegaconf", "mlflow")] == []


def test_modules_import_each_other_in_no_circle():
    """Imports inside functions count. Those for annotations alone do not."""
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py")
    }
    graph = {}
    for module, path in paths.items():
        tree = ast.parse(path.read_bytes())
        tree.body = [
            node for node in tree.body if "TYPE_CHECKING" not in ast.dump(getattr(node, "test", ast.Pass()))
        ]
        origins = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
        names = {f"{node.module}.{alias.name}" for node in origins for alias in node.names}
        graph[module] = (names | {node.module for node in origins}) & paths.keys()
    assert len(list(TopologicalSorter(graph).static_order())) == len(paths)  # it raises on a circle
