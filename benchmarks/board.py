"""How exact `cdpr calibrate` is, by the share of the image's width that the board takes."""

import cv2
import numpy as np
import torch
from scipy.spatial.transform import Rotation

from cdpr_ros.calibration.board import SQUARES, BoardDetection, board_picture, find_board
from cdpr_ros.calibration.geometry import calibrate_lens, table_plane
from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.polarization.image import develop
from cdpr_ros.polarization.mosaic import Pattern
from cdpr_ros.simulation.polarization_camera import record_mosaic

CAMERA = Camera.centred(2448, 2048, 12 / 0.00345)  # a 12 mm lens on an IMX250
DISTANCE_M, SQUARE_PX, BLUR_PX, VIEWS = 0.7, 240, 1.5, 12
SHARES = (0.2, 0.25, 0.33, 0.5)


def photographed(square_m: float, share: float, rng: np.random.Generator) -> tuple[BoardDetection | None, np.ndarray]:
    """The board at a random tilt and place, and its true plane."""
    turn = Rotation.from_euler("zxz", [rng.uniform(-180, 180), rng.uniform(15, 45), rng.uniform(-180, 180)], True)
    axes, picture = turn.as_matrix(), board_picture(SQUARE_PX)
    middle = DISTANCE_M * np.append(rng.uniform(-0.4, 0.4, 2) * (1 - share) * CAMERA.height / CAMERA.fx, 1)
    steps = axes[:, :2] * square_m / SQUARE_PX
    homography = CAMERA.matrix @ np.column_stack([steps, middle - steps @ picture.shape[::-1] / 2])
    paper = cv2.GaussianBlur(np.float32(0.03 + picture / 320), (0, 0), 0.4 * picture.shape[1] / share / CAMERA.width)
    light = cv2.GaussianBlur(
        cv2.warpPerspective(paper, homography, CAMERA.size[::-1], borderValue=0.5), (0, 0), BLUR_PX
    )
    stokes = torch.zeros(3, 1, *CAMERA.size)
    stokes[0] = torch.from_numpy(light)
    _, stokes, _ = develop(record_mosaic(stokes, 1, Pattern(), rng), Pattern(), 255, CAMERA.size, False)
    return find_board(stokes[0].numpy(), square_m), np.append(-axes[:, 2], axes[:, 2] @ middle)


def main() -> None:
    rays = CAMERA.rays()[:, ::64, ::64].flatten(1).numpy()
    for share in SHARES:
        rng, square_m = np.random.default_rng(0), share * CAMERA.width / CAMERA.fx * DISTANCE_M / SQUARES[0]
        views = [view for view in (photographed(square_m, share, rng) for _ in range(VIEWS)) if view[0]]
        try:
            lens, _ = calibrate_lens([detection for detection, _ in views], CAMERA.size)
        except InputError as error:
            print(f"{share:.0%}: {error}")
            continue
        gaps_m = [
            np.abs(table_plane(detection, lens, 0) @ np.vstack([-true[3] * rays / (true[:3] @ rays), rays[2:]])).max()
            for detection, true in views
        ]
        print(f"{share:.0%}: found in {len(views)} of {VIEWS} views; focal length {lens.fx / CAMERA.fx - 1:+.2%} off")
        print(f"     the table's plane is {1e3 * np.median(gaps_m):.1f} mm off at the worst place in view")


if __name__ == "__main__":
    main()
