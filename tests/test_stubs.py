import ast
import inspect
from pathlib import Path

import pytest

import slempose
from slempose import _core

SUBMODULES = [name for name, value in vars(_core).items() if inspect.ismodule(value)]


@pytest.mark.parametrize("name", ["__init__", *SUBMODULES])
def test_stub_declares_what_the_module_defines(name):
    module = _core if name == "__init__" else getattr(_core, name)
    stub = ast.parse((Path(slempose.__file__).parent / "_core" / f"{name}.pyi").read_text())
    declared = {node.name for node in stub.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    assert declared == {key for key, value in vars(module).items() if callable(value) and key[0] != "_"}
