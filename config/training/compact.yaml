# The bundled compact model's last stage. docs/models.md has the command and the data.
width: 320
height: 240
batch: 6
steps: 290
learning_rate: 0.0003
adapter_rate: 0.0001
decay_share: 0.8
pool: 3000
save_every: 100
