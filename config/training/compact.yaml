# The bundled compact model's recipe. docs/models.md has the command and the data.
width: 320
height: 240
batch: 8
steps: 4200
learning_rate: 0.0009
adapter_rate: 0.00025
decay_share: 0.5
pool: 3200
reuse: 1
save_every: 100
