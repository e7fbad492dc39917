# Adapts the bundled model to one cell, in under an hour on two cores. docs/adapting.md has the commands.
start: compact
width: 320
height: 240
batch: 4
steps: 500
learning_rate: 0.0003
adapter_rate: 0.00005
decay_share: 0.7
pool: 240
reuse: 8
save_every: 250
