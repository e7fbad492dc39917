import numpy as np
import torch

from cdpr_ros.geometry.normal_integration import refine_depth_with_normals
from cdpr_ros.geometry.surfaces import normals_from_depth
from support.analytic import CAMERA, BallOnTable, tensor

SCENE = BallOnTable()


def reshaped_m(depth_m, glass_uncertainty):
    normals, uncertainty = (
        tensor(SCENE.normals).permute(2, 0, 1),
        tensor(np.where(SCENE.glass, glass_uncertainty, 0.002)),
    )
    relative = refine_depth_with_normals(tensor(depth_m), normals, uncertainty, CAMERA).numpy()
    assert relative.max() == 1
    return relative * np.median(SCENE.depth_m / relative)


def test_true_depth_stays_true_and_its_steps_sharp():
    error_m = np.abs(reshaped_m(SCENE.depth_m, 0.02) - SCENE.depth_m)
    assert error_m[SCENE.glass].mean() < 1e-3
    assert error_m.max() < 0.003, "a pixel is 4 mm wide"


def test_a_dent_is_mended_as_far_as_the_depth_is_uncertain():
    rows, columns = np.indices(CAMERA.size) - np.argwhere(SCENE.glass).mean(0)[:, None, None]
    dented_m = SCENE.depth_m + 0.02 * np.exp(-(rows**2 + columns**2) / 60)
    unsure_m, sure_m = (reshaped_m(dented_m, uncertainty) for uncertainty in (0.05, 0.002))
    assert np.abs(unsure_m - SCENE.depth_m).max() < 0.007
    assert np.abs(sure_m - SCENE.depth_m).max() > 0.015

    normals = normals_from_depth(torch.from_numpy(unsure_m), CAMERA.rays()).permute(1, 2, 0).numpy()
    assert np.median((normals * SCENE.normals).sum(-1)[SCENE.glass]) > np.cos(np.radians(2))
