"""Which cells of a grid make sense. The others are left out, each with a notice."""

from functools import cached_property

from noisyrec import units
from noisyrec.config.datasets import DATASETS
from noisyrec.config.own_code import model_named
from noisyrec.plan.data_jobs import DataJobs, Privacy

_HOLDS = {"ratings": "ratings", "counts": "play counts", "events": "bare events"}


class Fit:
    def __init__(self, data: DataJobs) -> None:
        self._data = data

    @cached_property
    def _feedback(self) -> str:
        data = self._data
        if data.dataset in DATASETS:
            return DATASETS[data.dataset].feedback
        file = next(iter(data.files.rows.values()))
        columns = data.source.columns.named("user", "item", "rating", "count")
        # Loaded only now: reading needs libraries that would slow down every start.
        return data.source.feedback or units.load("noisyrec.data.reading:feedback_of")(
            {"path": str(file.path), "layout": file.layout}, columns
        )

    def privacies(self, name: str, wanted: list[Privacy]) -> list[Privacy]:
        """Those of `wanted` under which the model runs on this dataset."""
        model = model_named(name)
        # Events can be counted.
        if model.feedback and (model.feedback == "ratings") != (self._feedback == "ratings"):
            needs, holds = _HOLDS[model.feedback], _HOLDS[self._feedback]
            self._leave_out(
                name, f"on {self._data.dataset}: it needs {needs}, and that has {holds}"
            )
            return []
        return [privacy for privacy in wanted if privacy.is_off or self._suits(name, privacy)]

    def _suits(self, name: str, privacy: Privacy) -> bool:
        model, under = model_named(name), f"under {privacy.mechanism}"
        if model.feedback:
            reason = f"{under}: it needs {_HOLDS[model.feedback]}, and a mechanism gives 0/1 data"
        elif model.debiases not in (None, privacy.mechanism):
            reason = f"{under}: it assumes the noise of {model.debiases}"
        elif model.debiases and privacy.epsilon == 0:
            reason = "at epsilon 0, where the rows are pure noise and cannot be debiased"
        else:
            return True
        self._leave_out(name, reason)
        return False

    def _leave_out(self, name: str, reason: str) -> None:
        self._data.plan.notice(f"{name} is left out {reason}.")
