from dataclasses import replace

import numpy as np
import pytest
import torch

pytest.importorskip("numba")

from cdpr_ros import Scan
from cdpr_ros.core.errors import InputError
from cdpr_ros.datasets.examples import find_examples
from cdpr_ros.datasets.labelling import write_labelled_frame
from cdpr_ros.evaluation.objects import compare
from cdpr_ros.geometry.fusion.ray_search import depth_shifts_m
from cdpr_ros.geometry.objects.sighting import LabelledView
from cdpr_ros.simulation.scenes import shapes
from cdpr_ros.simulation.scenes.tabletop import translation, turn
from cdpr_ros.training.sources import CALIBRATION, MATERIAL, read_sample
from support.cell import BEAKER, BOTTLE, LAYOUT, BiasedModel, Cell, glass_error_mm, nearest, view_from, with_pose_error

MODEL = BiasedModel()
VIEWS = [view_from(*angles) for angles in ((0, 70), (-30, 50), (30, 50), (70, 60), (-70, 60))]
ROUND = ("beaker", "touching beaker", "bottle", "lying vial")


@pytest.fixture(scope="module")
def cell():
    return Cell()


@pytest.fixture(scope="module")
def rendered(cell):
    return [cell.render(view) for view in VIEWS]


@pytest.fixture(scope="module")
def frames(rendered):
    return [MODEL.frame(each) for each in rendered]


def scanned(frames):
    scan = Scan(MODEL.estimator())
    for frame in frames:
        scan.add(frame)
    return scan.result()


def mean_error_mm(result, rendered):
    return np.mean([glass_error_mm(result.views[f"view{number}"], each) for number, each in enumerate(rendered)])


def test_five_views_measure_each_object_and_correct_every_view(cell, rendered, frames):
    result, alone = scanned(frames), [MODEL.estimator().estimate(frame) for frame in frames]
    assert (len(result.objects), result.left_out) == (len(LAYOUT), {})
    for name, true in cell.objects.items():
        errors = compare(nearest(result.objects, true), true)
        assert errors["contained"] == errors["top right"] == 100, name
        assert errors["centre mm"] < (1.5 if name in ROUND else 6), name
    assert mean_error_mm(result, rendered) < min(3.3, np.mean(list(map(glass_error_mm, alone, rendered))))
    assert max(each.margin_m for each in result.objects if each.is_round) < min(
        each.margin_m for each in alone[0].objects
    )


def test_the_cloud_has_the_side_of_a_beaker_that_no_view_saw(frames):
    points = scanned(frames[1:3]).points
    far_side = (np.hypot(points["x"] + 0.1, points["y"] - 0.03) < 0.004) & (np.abs(points["z"] - 0.015) < 0.004)
    assert far_side.sum() > 4
    assert points["normal_y"][far_side].mean() > 0.9
    assert np.median(np.abs(points["z"])) < 0.001  # most of it is the table


def test_poses_that_are_a_little_off_are_refined(rendered, frames):
    rng = np.random.default_rng(0)
    disturbed = [with_pose_error(frame, rng, 0.003, 0.3) for frame in frames]
    result = scanned(disturbed)
    assert mean_error_mm(result, rendered) < 4

    def scatter_m(poses):
        seen = [pose @ np.linalg.inv(frame.pose) @ [0, 0, 0.05, 1] for pose, frame in zip(poses, frames, strict=True)]
        return np.linalg.norm(np.std(seen, 0))

    assert scatter_m(result.poses.values()) < 0.4 * scatter_m([frame.pose for frame in disturbed])


@pytest.mark.parametrize("error_m", [(0.06, 0, 0), (0, 0, 0.04), (0, 0.03, 0)])
def test_a_view_with_a_wrong_pose_is_named_and_left_out(frames, error_m):
    result = scanned([*frames[:4], replace(frames[4], pose=translation(*error_m) @ frames[4].pose)])
    assert list(result.left_out) == ["view4"]
    assert len(result.objects) == len(LAYOUT)


def test_a_view_in_which_an_object_has_moved_is_left_out_and_without_a_majority_the_scan_is_refused(frames):
    later = MODEL.frame(Cell(LAYOUT | {"bottle": (BOTTLE, translation(0.13, -0.06, 0.0003))}).render(VIEWS[4]))
    assert "something moved" in scanned([*frames[:4], later]).left_out["view4"]
    with pytest.raises(InputError, match="too few of the scan's views agree"):
        scanned([frames[0], later])


def test_a_view_that_missed_the_glass_gets_it_from_the_others(cell, rendered, frames):
    traced = rendered[4].traced
    nothing = {name: torch.zeros_like(getattr(traced, name)) for name in ("material", "instances")}
    blind = MODEL.frame(rendered[4], replace(traced, depth_m=traced.depth_behind_glass_m, **nothing))
    assert not MODEL.estimator().estimate(blind).objects
    result = scanned([*frames[:4], blind])
    assert not result.left_out
    is_clear_of_table = traced.depth_behind_glass_m > traced.depth_m + 0.02
    bottle = ((traced.instances == cell.objects["bottle"].id) & is_clear_of_table).numpy()
    assert np.median(np.abs(result.views["view4"].depth - traced.depth_m.numpy())[bottle]) < 0.003


def test_objects_that_one_view_merged_are_told_apart_by_the_others(cell, rendered, frames):
    traced, first, second = rendered[0].traced, cell.objects["beaker"].id, cell.objects["touching beaker"].id
    merged = MODEL.frame(
        rendered[0], replace(traced, instances=traced.instances.where(traced.instances != second, first))
    )
    assert len(MODEL.estimator().estimate(merged).objects) == len(LAYOUT) - 1
    result = scanned([merged, *frames[1:]])
    assert len(result.objects) == len(LAYOUT)
    for name in ("beaker", "touching beaker"):
        found = nearest(result.objects, true := cell.objects[name])
        assert np.mean(result.views["view0"].instances[traced.instances == true.id] == found.id) > 0.95
        assert compare(found, true)["centre mm"] < 1.5


def test_an_upside_down_beaker_that_the_model_calls_upright_keeps_its_flat_top():
    cell = Cell({"beaker": (BEAKER, translation(0, 0, 0.0903) @ turn(np.pi))})
    rendered = [cell.render(view) for view in VIEWS[:3]]
    upright = [replace(cell.objects["beaker"], axis=[0, 0, 1]).transformed(np.linalg.inv(view.pose)) for view in VIEWS]
    frames = [MODEL.frame(replace(each, objects=[seen])) for each, seen in zip(rendered, upright, strict=False)]
    assert mean_error_mm(scanned(frames), rendered) < 2


def test_a_tube_that_stands_in_a_beaker_is_an_object_of_its_own():
    tube = shapes.cylinder(0.008, 0.15), translation(-0.1, 0, 0.005)
    cell = Cell({"beaker": LAYOUT["beaker"], "tube": tube})
    objects = scanned([MODEL.frame(cell.render(view)) for view in VIEWS[:3]]).objects
    assert min(each.overhang_m(np.array([-0.1, 0, 0.155])) - each.margin_m for each in objects) < 0


def test_views_that_tell_nothing_are_refused(frames):
    with pytest.raises(InputError, match="only 0 degrees apart"):
        scanned([frames[0], frames[0]])
    with pytest.raises(InputError, match="at least two views"):
        scanned(frames[:1])
    with pytest.raises(InputError, match="no pose"):
        scanned([replace(frames[0], pose=None)])


def test_one_table_plane_is_refused_for_views_that_it_cannot_fit(rendered, frames):
    scan = Scan(MODEL.estimator().with_settings(table_plane=rendered[0].view.table_plane))
    scan.add(frames[0])
    with pytest.raises(InputError, match="give table_frame"):
        scan.add(frames[1])
    scan.add(replace(frames[0], pose=translation(0.1, 0, 0) @ frames[0].pose))
    assert len(scan) == 2


def test_the_poses_alone_give_metres(rendered, frames):
    assert mean_error_mm(scanned([replace(frame, depth=None) for frame in frames[:3]]), rendered[:3]) < 4


def test_a_table_plane_that_is_not_the_anchor_does_not_replace_the_one_from_the_poses(rendered, frames):
    scan = Scan(MODEL.estimator(anchor="depth", table_plane=(0, 0, -1, 0.9)))
    for frame in frames[:3]:
        scan.add(replace(frame, depth=None))
    assert mean_error_mm(scan.result(), rendered[:3]) < 4


def test_a_labelled_view_is_a_training_frame_whose_known_depth_is_right(rendered, frames, tmp_path):
    write_labelled_frame(tmp_path / "view", scanned(frames).views["view1"], frames[1].pose)
    [example] = find_examples([tmp_path])
    sample, traced = read_sample(example, (304, 400), (CALIBRATION, MATERIAL)), rendered[1].traced
    known = (sample.depth_m[0, 0] > 0) & traced.glass
    assert 0.85 < known.sum() / traced.glass.sum() < 1
    assert (sample.depth_m[0, 0] - traced.depth_m)[known].abs().mean() < 0.0035
    assert sample.instances.max() == len(LAYOUT)


@pytest.mark.parametrize("offset_m", [-0.025, 0, 0.025])
def test_the_other_views_move_misplaced_glass_back_along_its_rays(rendered, offset_m):
    def maps(each, offset_m=0.0, error_m=0.003):
        instances, depth_m = each.traced.instances.numpy().astype(np.uint16), each.traced.depth_m.numpy()
        errors_m = np.where(instances > 0, np.float32(error_m), np.float32(0.002))
        return LabelledView(
            each.view.camera(400, 304), instances, depth_m + (instances > 0) * np.float32(offset_m), errors_m, None
        )

    views = [maps(rendered[0], offset_m, error_m=0.02), *map(maps, rendered[1:])]
    shift_m = next(depth_shifts_m(views, [each.view.pose for each in rendered]))
    assert np.abs(shift_m + offset_m)[views[0].instances > 0].mean() < 0.006  # one step of the search
    assert not shift_m[views[0].instances == 0].any()
