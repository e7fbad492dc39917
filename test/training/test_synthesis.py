import numpy as np
import pytest
import torch

from cdpr_ros import read_frame
from cdpr_ros.cli.main import main
from cdpr_ros.core.camera import Camera
from cdpr_ros.datasets.examples import find_examples
from cdpr_ros.datasets.ground_truth import normals_as_colours, write_frame_folder
from cdpr_ros.simulation.fresnel import surface_polarization
from cdpr_ros.simulation.hyperpol import PlainFrame, synthesize

h5py = pytest.importorskip("h5py", reason="the train extra is not installed")


@pytest.mark.parametrize("zenith_deg", [10, 40, 56.31, 80])
def test_dolp_follows_the_textbook_curves(zenith_deg):
    sine, cosine, n = np.sin(np.radians(zenith_deg)), np.cos(np.radians(zenith_deg)), 1.5
    root = np.sqrt(n**2 - sine**2)
    diffuse = (n - 1 / n) ** 2 * sine**2 / (2 + 2 * n**2 - (n + 1 / n) ** 2 * sine**2 + 4 * cosine * root)
    specular = 2 * sine**2 * cosine * root / (n**2 - sine**2 - n**2 * sine**2 + 2 * sine**4)
    normal, ray = (torch.tensor(vector).view(3, 1, 1) for vector in ([sine, 0, -cosine], [0.0, 0, 1]))
    for is_specular, s1 in ((False, diffuse), (True, -specular)):
        assert surface_polarization(normal, ray, torch.tensor(is_specular)).ravel().tolist() == pytest.approx(
            [s1, 0], abs=1e-5
        )


@pytest.mark.parametrize(
    ("is_specular", "material"),
    [
        (True, {"type": "conductor", "eta": 1.5, "k": 0.0}),
        (False, {"type": "pplastic", "int_ior": 1.5, "ext_ior": 1.0, "specular_reflectance": 0.0}),
    ],
)
def test_a_sphere_off_the_axis_of_a_wide_lens_is_polarized_as_in_mitsuba(is_specular, material):
    mi = pytest.importorskip("mitsuba")
    mi.set_variant("scalar_spectral_polarized")
    camera, centre = Camera.centred(40, 40, 20), np.array([0.9, -0.7, 2.0])
    rays = camera.rays().permute(1, 2, 0).numpy()
    along, length = rays @ centre, (rays**2).sum(-1)
    clearance = along**2 - length * (centre @ centre - 1)
    normals = rays * ((along - np.sqrt(clearance.clip(0))) / length)[..., None] - centre
    frame = PlainFrame(np.full((40, 40, 3), 0.5), normals, np.full((40, 40), is_specular), camera, None)
    aolp_rad, dolp = synthesize(frame, 0, np.random.default_rng(0))

    film = {"type": "hdrfilm", "width": 40, "height": 40, "rfilter": {"type": "box"}}
    pose = mi.ScalarTransform4f().look_at([0, 0, 0], [0, 0, 1], [0, -1, 0])
    scene = {
        "type": "scene",
        "integrator": {"type": "stokes", "integrator": {"type": "path", "max_depth": 2}},
        "sensor": {"type": "perspective", "fov": 90, "to_world": pose, "film": film},
        "sky": {"type": "constant"},
        "ball": {"type": "sphere", "center": centre.tolist(), "bsdf": material},
    }
    s0, s1, s2 = (
        np.array(mi.render(mi.load_dict(scene), spp=128))[..., 3:12].reshape(40, 40, 3, 3).mean(-1).transpose(2, 0, 1)
    )
    inner = clearance > 0.2 * length
    theirs, ours = ((s1 + 1j * s2) / s0)[inner], (dolp * np.exp(2j * aolp_rad))[inner]
    assert np.abs(np.abs(ours) - np.abs(theirs)).mean() < 0.03 * np.abs(theirs).mean()
    assert np.degrees(np.median(np.abs(np.angle(ours / theirs)))) / 2 < 0.5


FLOOR = np.array([0, 0.8, 0.6])  # its normal in Hypersim's camera frame: y up, z backwards
USUAL_LENS = np.diag([0.57735, 0.43301, -1])
TILT_SHIFT_LENS = np.array([[0.57735, 0, 0], [0, 0.43301, 0.15], [0, 0.06, -1]])


def write_hypersim(root, lens):
    """A floor 3 m from the camera, glossy in its left half."""
    u, v = np.meshgrid((np.arange(128) + 0.5) / 64 - 1, 1 - (np.arange(96) + 0.5) / 48)
    rays = np.dstack([u, v, np.ones_like(u)]) @ lens.T
    distance_m = -3 / (rays @ FLOOR) * np.linalg.norm(rays, axis=-1)
    distance_m[:30] = np.nan
    grey = np.ones((96, 128, 3))
    layers = {
        "final": {
            "color": 5 * grey,
            "diffuse_illumination": 4 * grey,
            "diffuse_reflectance": grey / 2,
            "residual": np.where(u[..., None] < 0, 3, 1) * grey,
        },
        "geometry": {"depth_meters": distance_m, "normal_cam": FLOOR * grey},
    }
    for group, files in layers.items():
        (folder := root / f"ai_001_001/images/scene_cam_00_{group}_hdf5").mkdir(parents=True)
        for name, values in files.items():
            with h5py.File(folder / f"frame.0003.{name}.hdf5", "w") as file:
                file["dataset"] = values.astype(np.float16)
    header = ["scene_name", *(f"M_cam_from_uv_{row}{column}" for row in range(3) for column in range(3))]
    (root / "lenses.csv").write_text(f"{','.join(header)}\nai_001_001,{','.join(map(str, lens.ravel()))}\n")


@pytest.mark.parametrize("lens", [USUAL_LENS, TILT_SHIFT_LENS])
def test_hypersim_becomes_frames_whose_depth_normals_and_polarization_agree(tmp_path, capsys, lens):
    write_hypersim(tmp_path / "in", lens)
    command = ["synthesize", str(tmp_path / "in"), "--out", str(tmp_path / "out"), "--noise", "0"]
    if lens is TILT_SHIFT_LENS:
        assert main(command) == 1
        assert "--cameras" in capsys.readouterr().err
        command += ["--cameras", str(tmp_path / "in/lenses.csv")]
    assert main(command) == 0

    frame, truth = find_examples([tmp_path / "out"])[0].read()
    heights_m = (frame.camera.rays().permute(1, 2, 0).numpy() * truth.normals).sum(-1) * truth.depth_m
    assert heights_m[30:] == pytest.approx(-3, rel=0.015)
    assert not truth.depth_m[:30].any()
    assert frame.picture.rgb == pytest.approx(0.8, abs=0.005)
    assert np.degrees(frame.picture.aolp_rad[60, 64]) == pytest.approx(90, abs=2)
    assert np.cos(2 * frame.picture.aolp_rad[60, 63]) > 0.99
    assert frame.picture.dolp[60, 63] > 5 * frame.picture.dolp[60, 64] > 0
    [listed] = find_examples([tmp_path / "out", tmp_path / "out/list.txt"])
    assert np.array_equal(listed.read()[1].depth_m, truth.depth_m)


def test_any_picture_with_normals_will_do_and_gets_the_papers_noise(tmp_path):
    facing = normals_as_colours(np.tile([0.0, 0, -1], (64, 64, 1)))
    images = {"rgb": np.full((64, 64), 100, np.uint8), "normals": facing}
    write_frame_folder(tmp_path / "in/my wall", images, Camera.centred(64, 64, 1000))
    assert main(["synthesize", str(tmp_path / "in"), "--out", str(tmp_path / "out")]) == 0
    dolp = read_frame(tmp_path / "out/in-my_wall").picture.dolp
    assert np.sqrt(np.square(dolp).mean()) == pytest.approx(3 / 100, rel=0.05)
