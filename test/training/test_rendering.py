import numpy as np
import pytest

pytest.importorskip("numba", reason="the train extra is not installed")

import trimesh

from cdpr_ros import read_frame
from cdpr_ros.cli.main import main
from cdpr_ros.datasets.ground_truth import read_truth
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.layout import random_scene
from cdpr_ros.simulation.scenes.scene import Material

SMALL = ["--scenes", "1", "--views", "2", "--width", "64", "--height", "48", "--seed", "3"]


def test_rendered_folders_are_consistent_and_a_second_run_restores_what_is_missing(tmp_path):
    command = ["render", "--out", str(tmp_path), *SMALL]
    assert main(command) == 0
    first, second = sorted(tmp_path.iterdir())
    frame, truth = read_frame(second), read_truth(second)
    points = frame.camera.resized(48, 64).rays().permute(1, 2, 0).numpy() * truth.depth_m[..., None]
    table = np.abs(points @ frame.table_plane[:3] + frame.table_plane[3]) < 2e-4
    assert table.mean() > 0.2
    assert np.allclose(np.median(truth.normals[table], axis=0), frame.table_plane[:3], atol=0.01)

    kept_at = (first / "raw.png").stat().st_mtime_ns
    moved = second.rename(tmp_path / "moved")
    assert main(command) == 0
    assert (second / "raw.png").read_bytes() == (moved / "raw.png").read_bytes()
    assert (first / "raw.png").stat().st_mtime_ns == kept_at


@pytest.mark.parametrize("suffix", ["stl", "obj", "ply", "glb"])
def test_a_users_mesh_stands_in_the_scenes_at_its_own_size_and_facing_outwards(tmp_path, suffix):
    ring = trimesh.creation.annulus(r_min=0.02, r_max=0.03, height=0.05)
    ring.invert()
    ring.export(tmp_path / f"ring.{suffix}")
    assets = Assets.named_in(RenderRecipe(glass_meshes=tmp_path))
    parts = [part for seed in range(3) for part in random_scene(np.random.default_rng(seed), assets).parts]
    rings = [part for part in parts if len(part.mesh.faces) == len(ring.faces) and part.material == Material.GLASS]
    assert rings
    for part in rings:
        assert trimesh.Trimesh(part.mesh.vertices, part.mesh.faces).volume == pytest.approx(-ring.volume, rel=1e-3)
        assert part.mesh.vertices[:, 2].min() > 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (trimesh.creation.box([40, 40, 80]).export(file_type="stl"), "in metres"),
        (trimesh.Trimesh(np.eye(3) / 10, [[0, 1, 2]]).export(file_type="stl"), "holes"),
        (b"not a mesh", "part.stl"),
    ],
    ids=["millimetres", "open", "damaged"],
)
def test_an_unusable_mesh_is_named(tmp_path, capsys, content, cause):
    (tmp_path / "part.stl").write_bytes(content)
    assert main(["render", "--out", str(tmp_path / "out"), "--glass-meshes", str(tmp_path), *SMALL]) == 1
    assert cause in capsys.readouterr().err
