"""Adding noise to users' rows, and checking what each privacy setting gives away."""

from noisyrec.pipeline.specs.models import Replay
from noisyrec.pipeline.specs.privacy import Attack, Audit, Perturb


use rule step as perturb with:
    """Apply a local mechanism to the training rows. Without one, pass them on as they are."""
    pathvars:
        step="perturb",
    input:
        split=outputs_of("preprocess"),
        groups=outputs_of("attributes"),
    output:
        written_by(Perturb),
    group:
        bundle("perturbations")


use rule step as audit with:
    """Measure a lower bound on a local mechanism's epsilon."""
    pathvars:
        step="audit",
    input:
        split=outputs_of("preprocess"),
        groups=outputs_of("attributes"),
    output:
        written_by(Audit),


use rule step as replay with:
    """Check that a private training keeps to its budget."""
    pathvars:
        step="replay",
    input:
        split=outputs_of("preprocess"),
        features=outputs_of("features"),
        tuned=outputs_of("tune"),
    output:
        written_by(Replay),


use rule step as attack with:
    """Measure what an attacker learns from a run's stored rows, its lists or its model."""
    pathvars:
        step="attack",
    input:
        split=outputs_of("preprocess"),
        attributes=outputs_of("attributes"),
        training_data=outputs_of("perturb"),
        lists=outputs_of("recommend"),
        model=outputs_of("train"),
    output:
        written_by(Attack),
