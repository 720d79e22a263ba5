"""`serve/`, built by pip from a clone and from a git address, and used without noisyrec."""

import json
import shutil
import subprocess
import sys
from importlib.metadata import Distribution
from pathlib import Path

import pytest
from released import HISTORIES, MODELS, stored
from samples import ROOT

import noisyrec


@pytest.mark.slow
@pytest.mark.parametrize("address", ["clone/serve", "git+{clone}#subdirectory=serve"])
def test_it_serves_the_same_lists_with_only_its_three_libraries(folder, address):
    for part in ("serve", "src/noisyrec"):
        shutil.copytree(ROOT / part, f"clone/{part}", ignore=shutil.ignore_patterns("__pycache__"))
    for words in ("init -q", "add .", "-c user.name=test -c user.email= commit -qm test"):
        subprocess.run(["git", *words.split()], cwd="clone", check=True)
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target=site"]
    address = address.format(clone=(folder / "clone").as_uri())
    subprocess.run([*pip, "--no-build-isolation", address], check=True)
    needed = Distribution.at(*Path("site").glob("*.dist-info")).requires
    assert [one.partition(">")[0] for one in needed] == ["numpy", "pyarrow", "scipy"]

    stored(2)
    asked = f"recommend({HISTORIES}, 5, exclude=['sku-06'], scores=True)"
    code = (
        "import json, sys; sys.path.append('site'); sys.modules['noisyrec'] = None\n"
        "from noisyrec_serve import load_release\n"
        f"print(json.dumps([load_release(name).{asked} for name in {MODELS}]))"
    )
    found = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
    releases = map(noisyrec.load_release, MODELS)
    expected = [one.recommend(HISTORIES, 5, exclude=["sku-06"], scores=True) for one in releases]
    # Another process's BLAS may round a score's last digits in another way.
    assert json.loads(found) == [
        [[[item, pytest.approx(score, abs=1e-5)] for item, score in one] for one in lists]
        for lists in expected
    ]
