import ast
import sys

from samples import ROOT

SOURCE = ROOT / "src" / "noisyrec"
# As in docs/development.md.
ORDER = """
    cli release pipeline report analysis config attacks models privacy data kernels serving
""".split()


def imported(file):
    """The modules and names that a file imports anywhere. A relative one starts with its dots."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (module + alias.name for alias in node.names)


def test_each_package_imports_only_those_below_it():
    assert {file.parent.name for file in SOURCE.glob("*/__init__.py")} == set(ORDER)
    for place, package in enumerate(ORDER[:-1]):
        for file in (SOURCE / package).rglob("*.py"):
            names = list(imported(file))
            ours = {name.split(".")[1] for name in names if name.startswith("noisyrec.")}
            assert ours.isdisjoint(ORDER[:place]), file
            assert not any(name.startswith(".") for name in names), file


def test_serving_imports_only_itself_and_its_three_libraries():
    allowed = {"", "numpy", "scipy", "pyarrow", *sys.stdlib_module_names}
    for file in (SOURCE / "serving").rglob("*.py"):
        for name in imported(file):
            assert name.partition(".")[0] in allowed, file
            assert not name.startswith(".."), file
