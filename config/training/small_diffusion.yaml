# The small-scale ablations of docs/paper.md, for `cdpr ablate --config` from a stand-in.
steps: 1000
batch: 16
width: 64
height: 48
optimiser: muon
learning_rate: 0.002
gate_rate: 0.001
pool: 2400
save_every: 250
