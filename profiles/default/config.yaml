# Snakemake loads this by itself, beside any --profile.

# All but the software: upgrading a library retrains nothing.
rerun-triggers: [code, input, mtime, params]
# Outputs move into place whole, so one that exists is finished, even after a kill.
ignore-incomplete: true
# One failed training does not hold up the others.
keep-going: true
scheduler: greedy
quiet: [host]
