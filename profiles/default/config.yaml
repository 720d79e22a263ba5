# Snakemake loads this by itself, beside any --profile.

# All but the software: upgrading a library retrains nothing.
rerun-triggers: [code, input, mtime, params]
# For a user's own rules. Our outputs move into place whole, so they are never incomplete.
rerun-incomplete: true
# One failed training does not hold up the others.
keep-going: true
scheduler: greedy
