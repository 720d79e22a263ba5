import ast

from samples import ROOT

# As in docs/development.md.
ORDER = """
    cli release pipeline report analysis config attacks models privacy data kernels serving
""".split()


def test_each_package_imports_only_those_below_it():
    source = ROOT / "src" / "noisyrec"
    assert {file.parent.name for file in source.glob("*/__init__.py")} == set(ORDER)
    for place, package in enumerate(ORDER):
        for file in (source / package).rglob("*.py"):
            nodes = ast.walk(ast.parse(file.read_bytes()))
            modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
            ours = {name.split(".")[1] for name in modules if name.startswith("noisyrec.")}
            assert ours.isdisjoint(ORDER[:place]), file
