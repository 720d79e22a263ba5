"""The examples in the docstrings of all that is public, each after those that it builds on."""

import doctest
import inspect

import pytest
from released import stored
from samples import examples

import noisyrec

OF_STUDIES = ["run", "load", "search", "Results"]


def run_examples(names):
    texts, known = [], {name: getattr(noisyrec, name) for name in names}
    for public in known.values():
        members = vars(public).values() if inspect.isclass(public) else ()
        own = "\n\n".join(inspect.getdoc(one) or "" for one in (public, *filter(callable, members)))
        assert ">>>" in own, public
        texts.append(own)
    parsed = doctest.DocTestParser().get_doctest(
        "\n\n".join(texts),
        {"noisyrec": noisyrec, "__name__": __name__} | known,
        "examples",
        None,
        0,
    )
    assert doctest.DocTestRunner(verbose=False).run(parsed).failed == 0


@pytest.mark.slow
def test_the_examples_that_run_a_study(folder, monkeypatch):
    (folder / "no-slurm.conf").touch()
    monkeypatch.setenv("SLURM_CONF", str(folder / "no-slurm.conf"))
    run_examples(OF_STUDIES)
    [of_the_page], found = examples("python.md"), {}
    exec(of_the_page, found)
    assert found["verdict"] == "none"
    assert len(found["recall"]) == 2
    assert list(found["lists"]) == ["user", "item", "rank", "score"]


@pytest.mark.parametrize("name", sorted(set(noisyrec.__all__) - set(OF_STUDIES)))
def test_every_other_public_name_has_an_example_that_runs(folder, name):
    stored(1)
    run_examples([name])
