"""Turn the public columns of the items file into numbers. It reads no user's rows."""

from noisyrec.data.checksums import verified
from noisyrec.data.items.features import PublicItems
from noisyrec.data.sources import load_items
from noisyrec.errors import naming
from noisyrec.pipeline.specs.reading import Features
from noisyrec.pipeline.steps.task import Task


def run(task: Task, spec: Features) -> None:
    [file] = spec.files
    table = load_items(file, scratch=task.out)
    verified(vars(file))
    with naming(file.path):
        PublicItems.of(table, file.layout["features"]).save(task.out)
