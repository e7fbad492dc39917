# The paper's normals model, for `cdpr train diffusion --config`. On N GPUs, divide accumulate by N.
target: normals
schedule: standard
steps: 20000
batch: 2
accumulate: 16
width: 640
height: 480
learning_rate: 3.0e-5
gate_rate: 1.0e-4
decay: exponential
decay_share: 1.0
pool: 64
reuse: 1
save_every: 500
