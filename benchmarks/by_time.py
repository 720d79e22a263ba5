"""Recall@10 of what users do next, for Hybrid and the two baselines: the table of docs/time.md.

Each line is a whole study with default settings, whose private models protect a whole user.
"""

import argparse
import time
from pathlib import Path

import pandas as pd
from real_data import checked, run, scratch

RETAIL = {"path": "online-retail/interactions.csv.gz", "items": "online-retail/items.csv.gz"}
RETAIL |= {"features": {"title": "text"}}
BEAUTY = {"path": "amazon-beauty/ordered.csv.gz", "items": "amazon-beauty/items.csv.gz"}
BEAUTY |= {"features": {"tags": "tags"}}
TEMPORAL, NEXT_ITEM = {"protocols": ["temporal"]}, {"protocols": ["next-item"]}
IN_ORDER = {"columns": {"order": "position"}}
# Each study's source, and its other keys.
STUDIES = {
    "retail-repeats": (RETAIL | {"repeats": True}, TEMPORAL),
    "retail": (RETAIL, TEMPORAL),
    "globo": (
        {"path": "globo/interactions.csv.gz"},
        TEMPORAL | {"temporal": {"valid": 0.03, "test": 0.03, "test_users": 3_000}},
    ),
    "beauty": (BEAUTY | IN_ORDER, NEXT_ITEM),
    "games": ({"path": "amazon-games/interactions.csv.gz"} | IN_ORDER, NEXT_ITEM),
}


def recalls(name, options):
    source, study = STUDIES[name]
    files = {key: str(options.data / source[key]) for key in ("path", "items") if key in source}
    study = study | {"models": options.models, "epsilons": options.epsilons, "seeds": options.seeds}
    with scratch():
        summary = run(checked(name, source | files, **study)).summary
    rows = summary.query("metric in ('recall', 'recall_new') and group == 'all'")
    return rows.pivot(index=["metric", "model"], columns="epsilon", values="value")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data",
        type=lambda text: Path(text).absolute(),
        default="../shared/data",
        help="it has a folder for each dataset, as the tests expect them",
    )
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--models", nargs="+", default=["Hybrid"])
    parser.add_argument("--epsilons", nargs="*", type=float, default=[10, 1])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()
    for name in options.studies:
        start, table = time.process_time(), recalls(name, options)
        print(f"\n{name}, in {time.process_time() - start:.0f} CPU seconds")
        with pd.option_context("display.float_format", "{:.4f}".format):
            print(table, flush=True)


if __name__ == "__main__":
    main()
