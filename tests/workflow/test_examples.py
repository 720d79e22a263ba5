"""The examples in the docstrings of all that is public, each after those that it builds on."""

import doctest
import inspect

import pytest
from released import stored

import noisyrec

OF_STUDIES = ["run", "load", "search", "Results"]


def run_examples(names):
    texts, known = [], {name: getattr(noisyrec, name) for name in names}
    for public in known.values():
        members = vars(public).values() if inspect.isclass(public) else ()
        own = "\n\n".join(inspect.getdoc(one) or "" for one in (public, *filter(callable, members)))
        assert ">>>" in own, public
        texts.append(own)
    examples = doctest.DocTestParser().get_doctest(
        "\n\n".join(texts),
        {"noisyrec": noisyrec, "__name__": __name__} | known,
        "examples",
        None,
        0,
    )
    assert doctest.DocTestRunner(verbose=False).run(examples).failed == 0


@pytest.mark.slow
def test_the_examples_that_run_a_study(folder, monkeypatch):
    (folder / "no-slurm.conf").touch()
    monkeypatch.setenv("SLURM_CONF", str(folder / "no-slurm.conf"))
    run_examples(OF_STUDIES)


@pytest.mark.parametrize("name", sorted(set(noisyrec.__all__) - set(OF_STUDIES)))
def test_every_other_public_name_has_an_example_that_runs(folder, name):
    stored(1)
    run_examples([name])
