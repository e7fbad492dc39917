# Endless varied scenes, for `cdpr train --render` and `cdpr render --config`.
scenes: 100000
views: 2
seed: 1
close_ups: 0.3
width: 320
height: 240
samples: 8
# textures: my_textures
# lighting: my_panoramas
# opaque_meshes: my_scans
