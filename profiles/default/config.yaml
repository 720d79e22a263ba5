# Snakemake loads this by itself, beside any --profile.

# A digest in each path decides what is current, so Snakemake's own records must not.
rerun-triggers: [mtime]
# Outputs move into place whole, so one that exists is finished, even after a kill.
ignore-incomplete: true
# One failed training does not hold up the others.
keep-going: true
scheduler: greedy
quiet: [rules, host]
