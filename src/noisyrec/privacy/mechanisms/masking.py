"""Warning that the privacy paper's mask gives the test items away under heavy noise."""

# Of the empty cells. `one-bit` stays below this on the paper's data, and `randomized-response`
# passes it from epsilon 4 down.
MANY_FAKES = 0.015


def mask_notice(mask: str, mechanism: str, fake_share: float) -> str | None:
    if mask != "perturbed" or fake_share < MANY_FAKES:
        return None
    return (
        f"Recall under {mechanism} is overstated: `mask: perturbed` hides the many fake rows "
        "except those that are test items. Set `mask: original`."
    )
