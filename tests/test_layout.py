"""The rules of docs/architecture.md, held against the source."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "python/slempose"
LAYERS = [
    {"__main__"},
    {"cli"},
    {"web"},
    {"__init__"},
    {"jobs"},
    {"evaluation"},
    {"datasets"},
    {"export"},
    {"search"},
    {"pose"},
    {"retrieval"},
    {"inference", "learning", "backbones"},
    {"io", "cluster"},
    {"runtime"},
    {"errors", "_core"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
OF_NAMED_TUPLES = {"_asdict", "_fields", "_make", "_replace"}


@pytest.fixture(scope="module")
def modules():
    """Each module's path below the package, with every node of its syntax tree."""
    files = sorted(PACKAGE.rglob("*.py"))
    return {file.relative_to(PACKAGE): [*ast.walk(ast.parse(file.read_text("utf-8")))] for file in files}


def imports(nodes):
    """The dotted names below `slempose` that are imported anywhere in a module, each as a list."""
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "imports are absolute"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [f"{prefix}{alias.name}".split(".") for alias in node.names]
            yield from (name[1:] or ["__init__"] for name in names if name[0] == "slempose")


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def test_imports_point_down(modules):
    upward = [
        f"{path} imports {'.'.join(name)}"
        for path, nodes in modules.items()
        for name in imports(nodes)
        if DEPTH.get(name[0], DEPTH["__init__"]) < DEPTH[path.parts[0].removesuffix(".py")]
    ]
    assert not upward, "\n".join(upward)


def test_no_module_imports_a_private_name(modules):
    """`_core`, the C++, is private to the package as a whole."""
    reaches = [
        f"{path} imports {'.'.join(name)}"
        for path, nodes in modules.items()
        for name in imports(nodes)
        if any(is_private(part) and part != "_core" for part in name)
    ]
    assert not reaches, "\n".join(reaches)


def test_no_module_uses_a_private_attribute_of_another(modules):
    reaches = []
    for path, nodes in modules.items():
        own = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
        own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        used = [node for node in nodes if isinstance(node, ast.Attribute) and is_private(node.attr)]
        own |= {n.attr for n in used if isinstance(n.ctx, ast.Store) and ast.unparse(n.value) == "self"}
        reaches += [f"{path}:{n.lineno} uses {n.attr}" for n in used if n.attr not in own | OF_NAMED_TUPLES]
    assert not reaches, "\n".join(reaches)


def test_no_two_public_classes_share_a_name(modules):
    homes = defaultdict(list)
    for path, nodes in modules.items():
        for node in nodes:
            if isinstance(node, ast.ClassDef) and not is_private(node.name):
                homes[node.name].append(str(path))
    assert not {name: paths for name, paths in homes.items() if len(paths) > 1}
