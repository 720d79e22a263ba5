"""The search for epsilon beside a dense grid, and a forecast beside real growth."""

import numpy as np
import pandas as pd
from real_data import SPARSE, checked, items_file, options_parser, recalls, run, scratch, source_of

from noisyrec.analysis.decision.curves import crossing
from noisyrec.cli.searching import search_with

TOLERATED = 15
# Its steps are 20%, and its ends lie this many steps from what the search found.
STEPS = 4
MOST_TEST_USERS = 3_000


def search(name, data):
    study = {"models": ["Hybrid"], "report": {"tolerated_loss_pct": TOLERATED}}
    config = checked(name, source_of(name, data), epsilons=[10, 4, 1], **study)
    [found] = search_with(lambda *_: run(config)).search.itertuples()
    # Half a step aside, so that it shares no run with the search.
    grid = (found.epsilon * 1.2 ** (np.arange(-STEPS, STEPS) + 0.5)).round(4).tolist()
    dense = run(checked(name, source_of(name, data), study="dense", epsilons=grid, **study))
    losses = dense.options.sort_values("epsilon")["valid_loss_pct"]
    print(
        f"{name}: {found.values_tried} added values find {found.epsilon:g} ({found.ci_low:.3g} to "
        f"{found.ci_high:.3g}), and the dense grid {crossing(grid, losses, TOLERATED):.3g}",
        flush=True,
    )


def forecast(name, data):
    """Compare a forecast from a quarter of the users with all of them, on the same test rows."""
    source = source_of(name, data)
    whole = run(checked(name, source, models=["Content"], epsilons=[], holdout={"test_users": 9}))
    rows, random = whole.split()[["user", "item"]], np.random.default_rng(0)
    users = random.permutation(rows["user"].unique())
    quarter = users[: len(users) // 4]
    held = rows["user"].isin(quarter[:MOST_TEST_USERS])
    parts = np.where(random.random(len(rows)) < 0.2, np.where(held, "test", "unused"), "train")
    rows[parts == "test"].to_csv("test.csv", index=False)
    rows[parts == "train"].to_csv("all.csv", index=False)
    rows[(parts == "train") & rows["user"].isin(quarter)].to_csv("quarter.csv", index=False)

    listed = (
        {key: source[key] for key in ("items", "features")} if name in SPARSE else items_file(whole)
    )
    study = {"models": ["EASE", "Hybrid"], "epsilons": [4, 1]}
    # Only the run without DP reaches this cap, and it is not reported.
    study["hyperparameters"] = {"EASE": {"max_items": 1_500, "reg_weight": 100}}
    found = {}
    cases = {"quarter": ("quarter", 1), "forecast": ("quarter", 4), "all": ("all", 1)}
    for case, (train, more) in cases.items():
        files = listed | {"train": f"{train}.csv", "test": "test.csv"}
        mechanisms = [{"central-user": {"more_users": more}}]
        found[case] = recalls(run(checked(train, files, mechanisms=mechanisms, **study)))["all"]
    print(name, pd.DataFrame(found).query("epsilon < 99").round(4), sep="\n", flush=True)


def main():
    parser = options_parser(__doc__, None)
    parser.add_argument("case", choices=["search", "forecast"])
    options = parser.parse_args()
    usual = {"search": ["ml-100k"], "forecast": ["ml-1m", "amazon-beauty"]}
    for name in options.datasets or usual[options.case]:
        with scratch():
            (search if options.case == "search" else forecast)(name, options.data)


if __name__ == "__main__":
    main()
