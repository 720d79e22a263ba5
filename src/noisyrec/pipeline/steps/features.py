"""Turn the public columns of the items file into numbers. It reads no user's rows."""

from noisyrec.data.checksums import verified
from noisyrec.data.items.features import encode
from noisyrec.data.items.item_file import read_items
from noisyrec.data.items.public_items import PublicItems
from noisyrec.errors import naming
from noisyrec.pipeline.specs.reading import Features
from noisyrec.pipeline.steps.task import Task


def run(task: Task, spec: Features) -> None:
    [file] = map(vars, spec.files)
    kinds = dict(sorted(spec.kinds.items()))
    table = read_items(file, spec.columns, kinds, task.out).sort_index()
    verified(file)
    with naming(file["path"]):
        PublicItems(table, encode(table, kinds)).save(task.out)
