# Adapts the bundled model to one cell on two cores. docs/adapting.md has the commands.
start: compact
width: 320
height: 240
batch: 4
steps: 200
learning_rate: 0.0003
adapter_rate: 0.00005
decay_share: 0.7
pool: 120
reuse: 8
save_every: 100
