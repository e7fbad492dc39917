# Endless varied scenes, for `cdpr train --render` and `cdpr render --config`.
scenes: 100000
views: 4
seed: 1
width: 416
height: 320
samples: 16
# textures: my_textures
# lighting: my_panoramas
