# No `cores` here: this profile would override that of any other.
# Each job's parameters hold a fingerprint of its code, which a reinstall leaves alone.
rerun-triggers: [mtime, params, input]
# A killed run needs no cleaning up: nonlex holds a lock that ends with the process.
nolock: true
rerun-incomplete: true
scheduler: greedy
