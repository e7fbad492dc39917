from dataclasses import replace

import numpy as np
import pytest
import trimesh

pytest.importorskip("numba")

from cdpr_ros.core.errors import InputError
from cdpr_ros.evaluation.objects import compare, object_figures, pooled
from cdpr_ros.geometry.objects.solid import Solid, TransparentObject
from cdpr_ros.geometry.objects.tracking import ObjectTracker
from cdpr_ros.pipeline.stream import Stream
from cdpr_ros.simulation.scenes import shapes
from cdpr_ros.simulation.scenes.tabletop import translation
from support.cell import BEAKER, BLOCK, BOTTLE, LAYOUT, BiasedModel, Cell, glass_error_mm, nearest, view_from

MODEL = BiasedModel()


@pytest.fixture(scope="module")
def cell():
    return Cell()


@pytest.fixture(scope="module")
def oblique(cell):
    return cell.render(view_from(0))


def found_by_name(estimate, rendered, layout=LAYOUT):
    return {name: (nearest(estimate.objects, true), true) for name, true in zip(layout, rendered.objects, strict=True)}


def test_outlines_and_the_table_correct_a_model_that_misjudges_size_and_distance(oblique):
    estimate = MODEL.estimator().estimate(MODEL.frame(oblique))
    found = found_by_name(estimate, oblique)
    for name in ("beaker", "touching beaker", "bottle", "lying vial"):
        errors = compare(*found[name])
        assert max(errors["centre mm"], errors["length mm"], errors["diameter mm"], errors["axis degrees"]) < 5, name
        assert found[name][0].is_round
    assert [each.is_open for each, _ in found.values()] == [True, True, False, False, False]
    assert not found["block"][0].is_round
    assert glass_error_mm(estimate, oblique) < 6  # from 12; the block keeps its error


def test_the_empty_shape_of_an_open_vessel_does_not_replace_its_liquid():
    pose, view = translation(0, 0.02, 0.0003), view_from(0, 60)
    empty, full = (Cell({"": (mesh, pose)}).render(view) for mesh in (BEAKER, shapes.cylinder(0.03, 0.09)))
    estimate = MODEL.estimator().estimate(MODEL.frame(empty, full.traced))
    assert estimate.objects[0].is_open
    assert estimate.objects[0].is_round
    liquid = (empty.traced.depth_m > full.traced.depth_m + 0.04).numpy()
    assert np.abs(estimate.depth - full.traced.depth_m.numpy())[liquid].mean() < 0.012  # the model's own error


def test_touching_objects_are_separate_instances_and_each_is_within_its_margin(oblique):
    estimate = MODEL.estimator().estimate(MODEL.frame(oblique))
    figures = pooled(object_figures(estimate.instances, estimate.objects, oblique.ground_truth))
    assert (figures["found"], figures["real"], figures["contained"]) == (100, 100, 100)
    assert set(np.unique(estimate.instances)) == {0, *(each.id for each in estimate.objects)}


def test_a_lying_object_is_found_lying_by_a_model_that_takes_all_to_be_upright(oblique):
    model, up = BiasedModel(), oblique.view.table_plane[:3]
    believed = replace(oblique, objects=[replace(each, axis=up) for each in oblique.objects])
    found = found_by_name(model.estimator().estimate(model.frame(believed)), oblique)
    assert all(compare(*found[name])["right"] for name in ("lying vial", "beaker", "bottle"))


def test_a_bottle_has_its_neck(oblique):
    bottle, _ = found_by_name(MODEL.estimator().estimate(MODEL.frame(oblique)), oblique)["bottle"]
    assert bottle.radii_m[4] == pytest.approx(0.032, abs=0.003)
    assert bottle.radii_m[-3] == pytest.approx(0.012, abs=0.004)


def test_from_overhead_the_margin_admits_that_the_height_is_a_guess():
    layout = {"beaker": (BEAKER, translation(0, 0.02, 0.0003))}
    cell, margins_m = Cell(layout), []
    for elevation_deg in (40, 89):
        rendered = cell.render(view_from(0, elevation_deg))
        [found] = MODEL.estimator().estimate(MODEL.frame(rendered)).objects
        assert compare(found, rendered.objects[0])["contained"]
        margins_m.append(found.margin_m)
    assert margins_m[1] > margins_m[0] + 0.005


def test_known_parts_are_named_at_their_true_size_and_others_stay_unknown(oblique, tmp_path):
    tall_beaker = shapes.hollow(np.array([[0.03, 0], [0.03, 0.11]]), 0.0015, 0.004)
    for name, mesh in {"beaker": BEAKER, "tall beaker": tall_beaker, "bottle": BOTTLE, "block": BLOCK}.items():
        trimesh.Trimesh(mesh.vertices + 0.3, mesh.faces).export(tmp_path / f"{name}.stl")
    found = found_by_name(MODEL.estimator(parts=tmp_path).estimate(MODEL.frame(oblique)), oblique)
    assert [each.name for each, _ in found.values()] == ["beaker", "beaker", "bottle", "", "block"]
    for each, true in (pair for pair in found.values() if pair[0].name):
        assert compare(each, true)["centre mm"] < 2
        assert (each.length_m, each.diameter_m) == pytest.approx((true.length_m, true.diameter_m), abs=1e-4)


def test_from_overhead_a_taller_stranger_does_not_pass_for_a_part(tmp_path):
    trimesh.Trimesh(BEAKER.vertices * [1, 1, 0.75], BEAKER.faces).export(tmp_path / "short beaker.stl")
    stranger = BEAKER.transformed(np.diag([0.9, 0.9, 1.45]))
    rendered = Cell({"stranger": (stranger, translation(0, 0.02, 0.0003))}).render(view_from(0, 89))
    [found] = MODEL.estimator(parts=tmp_path).estimate(MODEL.frame(rendered)).objects
    assert (found.name, compare(found, rendered.objects[0])["contained"]) == ("", 100)


def test_a_part_in_millimetres_is_refused(tmp_path):
    trimesh.Trimesh(BEAKER.vertices * 1e3, BEAKER.faces).export(tmp_path / "beaker.stl")
    with pytest.raises(InputError, match="export it in metres"):
        MODEL.estimator(parts=tmp_path)


def test_ids_last_while_the_camera_moves_and_a_new_object_gets_a_new_one(cell):
    stream, ids = Stream(MODEL.estimator()), []
    fewer = {name: item for name, item in LAYOUT.items() if name != "bottle"}
    for scene, layout, heading_deg in ((Cell(fewer), fewer, 0), (cell, LAYOUT, 150)):
        rendered = scene.render(view_from(heading_deg, 60))
        estimate = stream.estimate(MODEL.frame(rendered))
        ids.append({name: each.id for name, (each, _) in found_by_name(estimate, rendered, layout).items()})
        assert set(np.unique(estimate.instances)) == {0, *ids[-1].values()}
    assert ids[1] == ids[0] | {"bottle": 5}


def test_without_metres_there_are_instances_but_no_objects(oblique):
    estimate = MODEL.estimator().estimate(replace(MODEL.frame(oblique), depth=None))
    assert (estimate.objects, estimate.instances.max()) == (None, len(LAYOUT))


@pytest.mark.parametrize(("is_open", "depth_m"), [(False, 0.45), (True, 0.546)])
def test_a_ray_along_the_axis_meets_the_lid_or_else_the_bottom(is_open, depth_m):
    solid = Solid(np.array([0, 0, 0.5]), np.array([0, 0, -1.0]), 0.1, np.full(3, 0.03), is_open)
    rays = np.array([[0.01, 0, 1], [0.2, 0, 1]], np.float32)
    hits_m = solid.first_hits(rays.T)
    assert hits_m == pytest.approx([depth_m, np.inf], abs=1e-5)
    assert solid.normals_at(rays[:1] * hits_m[0])[0] == pytest.approx([0, 0, -1], abs=1e-4)


def test_no_ray_meets_a_solid_behind_the_camera():
    behind = Solid(np.array([0, 0, -0.3]), np.eye(3)[1], 0.1, np.full(2, 0.03), False)
    assert behind.first_hits(np.array([[0.0], [0], [1]])) == np.inf


def test_rays_meet_a_ball_where_its_equation_says():
    heights_m = np.linspace(-0.04, 0.04, 65)
    ball = Solid(np.array([0.02, 0, 0.5]), np.array([0.6, 0, 0.8]), 0.08, np.sqrt(0.04**2 - heights_m**2), False)
    rays = np.column_stack([np.random.default_rng(0).uniform([0, -0.04], [0.08, 0.04], (200, 2)), np.ones(200)])
    points = rays * ball.first_hits(rays.T)[:, None]
    assert np.linalg.norm(points - ball.center, axis=1) == pytest.approx(0.04, abs=4e-4)
    assert (ball.normals_at(points) * (points - ball.center) / 0.04).sum(1).min() > np.cos(np.radians(11))


def test_a_ray_onto_the_rim_of_an_open_vessel_stops_there():
    solid = Solid(np.array([0, 0, 0.5]), np.array([0, 0, -1.0]), 0.1, np.full(3, 0.03), is_open=True)
    assert solid.first_hits(np.array([[0.029 / 0.45], [0], [1]], np.float32)) == pytest.approx(0.45, abs=1e-5)


def test_an_object_keeps_its_id_through_a_frame_without_a_pose():
    solid = np.array([0, 0, 0.5]), np.array([0, -1.0, 0]), 0.1, np.full(2, 0.03), True
    found = TransparentObject(*solid, id=1, margin_m=0.01, confidence=1, is_round=True)
    tracker, pose = ObjectTracker(), np.eye(4) + np.eye(4, k=3)
    assert [tracker.identify([found], each)[0].id for each in (pose, None, pose)] == [1, 1, 1]
