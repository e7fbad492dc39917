import numpy as np
import pytest

pytest.importorskip("numba", reason="the train extra is not installed")

import trimesh
from PIL import Image

from cdpr_ros import read_frame
from cdpr_ros.cli.main import main
from cdpr_ros.datasets.ground_truth import read_ground_truth
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.simulation.scenes import shapes
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.layout import random_scene
from cdpr_ros.simulation.scenes.scene import Material
from cdpr_ros.simulation.scenes.tabletop import bounding_cylinder

SMALL = ["--scenes", "1", "--views", "2", "--width", "64", "--height", "48", "--seed", "3"]


def test_rendered_folders_are_consistent_and_a_second_run_restores_what_is_missing(tmp_path, capsys):
    command = ["render", "--out", str(tmp_path), *SMALL]
    assert main(command) == 0
    first, second = sorted(tmp_path.iterdir())
    frame, truth = read_frame(second), read_ground_truth(second)
    points = frame.camera.resized(48, 64).rays().permute(1, 2, 0).numpy() * truth.depth_m[..., None]
    table = np.abs(points @ frame.table_plane[:3] + frame.table_plane[3]) < 2e-4
    assert table.mean() > 0.2
    assert np.allclose(np.median(truth.normals[table], axis=0), frame.table_plane[:3], atol=0.01)

    kept_at = (first / "raw.png").stat().st_mtime_ns
    moved = second.rename(tmp_path / "moved")
    assert main(command) == 0
    assert (second / "raw.png").read_bytes() == (moved / "raw.png").read_bytes()
    assert (first / "raw.png").stat().st_mtime_ns == kept_at
    assert main([*command, "--samples", "8"]) == 1
    assert "another samples" in capsys.readouterr().err
    assert np.array_equal(read_frame(second, depth_unit_m=0.00025).depth.depth_m, frame.depth.depth_m, equal_nan=True)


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


def test_each_true_cylinder_holds_all_pixels_of_its_object_and_a_close_up_can_be_read_back(tmp_path):
    flags = ["--scenes", "6", "--views", "2", "--width", "96", "--height", "64", "--samples", "8", "--close-ups", "0.5"]
    assert main(["render", "--out", str(tmp_path), *flags]) == 0
    shares = []
    for folder in tmp_path.iterdir():
        frame, truth = read_frame(folder), read_ground_truth(folder)
        points = frame.camera.resized(64, 96).rays().permute(1, 2, 0).numpy() * truth.depth_m[..., None]
        assert frame.pose[2] == pytest.approx(frame.table_plane, abs=1e-5)
        assert (truth.instances[truth.glass] > 0).all()
        assert {each.id for each in truth.objects} == set(np.unique(truth.instances)) - {0}
        for each in truth.objects:
            offsets = points[truth.instances == each.id] - each.center
            assert np.abs(offsets @ each.axis).max() < each.length_m / 2 + 3e-4
            assert np.linalg.norm(np.cross(offsets, each.axis), axis=1).max() < each.diameter_m / 2 + 3e-4
            shares.append(each.visible_share)
    assert 0 < min(shares) < 0.8
    assert max(shares) == 1


def test_a_vessel_is_open_until_it_has_a_cap():
    vessel = shapes.hollow(np.array([[0.03, 0], [0.03, 0.1]]), 0.002, 0.004)
    bare, capped = (
        bounding_cylinder(1, [vessel, *cap]) for cap in ([], [shapes.cylinder(0.032, 0.01).moved(0, 0, 0.1)])
    )
    assert (bare.is_open, bare.length_m, bare.diameter_m) == (True, 0.1, pytest.approx(0.06, abs=1e-4))
    assert (capped.is_open, capped.length_m, capped.diameter_m) == (False, 0.11, pytest.approx(0.064, abs=1e-4))


def test_a_scan_keeps_its_texture_the_right_way_up(tmp_path):
    picture = Image.fromarray(np.array([[[255, 0, 0]], [[0, 0, 255]]], np.uint8).repeat(8, 0).repeat(16, 1))
    sheet = trimesh.Trimesh([[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0]], [[0, 1, 2]], process=False)
    sheet.visual = trimesh.visual.TextureVisuals([[0, 0.1], [1, 0.1], [0, 0.9]], image=picture)
    sheet.export(tmp_path / "sheet.glb")
    [(mesh, texture)] = Assets.named_in(RenderRecipe(opaque_meshes=tmp_path)).opaque_meshes
    row = int(mesh.uv[mesh.vertices[:, 1].argmax(), 1] * len(texture))
    assert texture[row, 0].tolist() == [255, 0, 0], "v counts from the picture's bottom"
