# Endless varied scenes, for `cdpr train --render` and `cdpr render --config`.
scenes: 100000
views: 2
seed: 1
close_ups: 0.3
width: 384
height: 288
samples: 16
# glass_mesh_share: 0.13
# textures: assets/textures
# lighting: assets/lighting
# opaque_meshes: assets/opaque
# glass_meshes: assets/glass
