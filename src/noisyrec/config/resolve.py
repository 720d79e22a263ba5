"""What a config means for one dataset: its file, and each model's hyperparameters."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noisyrec.config.datasets import DATASETS, OWN_DATA_PRESETS, Download
from noisyrec.config.names import MODELS
from noisyrec.config.schema import Columns, Config
from noisyrec.config.validate import validate
from noisyrec.errors import UserError, no_such_file


@dataclass(frozen=True)
class DataFile:
    origin: Path | Download
    # The keyword arguments of `data.reading.read_ratings`.
    layout: dict[str, Any]


def data_file(config: Config, dataset: str) -> DataFile:
    source, built_in = config.source(dataset), DATASETS.get(dataset)
    place = f"sources.{dataset}"
    with_header = {"columns": source.columns.model_dump(exclude_none=True)}
    if built_in is None:
        if source.path is None:
            raise UserError(f"{place}: add `path`, the file with the ratings.")
        return DataFile(_existing(source.path.expanduser(), place), with_header)
    if source.columns != Columns():
        raise UserError(f"{place}: remove `columns`; a built-in dataset's are known.")
    bare = {"member": built_in.filename, "separator": built_in.separator, "fields": built_in.fields}
    if source.path is None:
        if isinstance(built_in.origin, Download):
            return DataFile(built_in.origin, bare)
        return DataFile(built_in.origin(), with_header)
    path = source.path.expanduser()
    path = _existing(path / built_in.filename if path.is_dir() else path, place)
    return DataFile(path, with_header if path.suffix == ".inter" else bare)


def _existing(path: Path, place: str) -> Path:
    if path.is_file():
        return path
    if path.is_dir():
        raise UserError(f"{place}.path: {path.absolute()} is a folder. Name the ratings file.")
    raise UserError(f"{place}.path: {no_such_file(path)}")


def hyperparameters(config: Config, dataset: str, model: str) -> dict[str, Any]:
    """The model's defaults, then the dataset's presets, the model's entry and the dataset's."""
    schema = MODELS[model].settings()
    presets = DATASETS[dataset].presets if dataset in DATASETS else OWN_DATA_PRESETS
    twin = MODELS[model].same_as
    preset = presets.get(model, {})
    if twin:
        ours = validate(MODELS[twin].settings(), presets[twin]).model_dump()
        preset = {key: value for key, value in ours.items() if key in schema.model_fields}
    chosen = config.hyperparameters.get(model, {})
    for_dataset = config.hyperparameters.get(dataset, {}).get(model, {})
    return validate(schema, preset | chosen | for_dataset).model_dump()
