"""Write a frame folder as the .npz that Contact-GraspNet's --np_path reads, with one segment for each glass object.

python3 examples/export_contact_graspnet.py FRAME_FOLDER scene.npz
"""

import sys

import numpy as np

from cdpr_ros import Estimator, read_frame

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    estimate = Estimator().estimate(read_frame(sys.argv[1]))
    if estimate.points is None:
        sys.exit(f"no cloud: {estimate.reason}")
    # The cloud's z has no flying pixels. Contact-GraspNet takes 0 for unknown, and colour as BGR.
    depth_m, bgr = np.nan_to_num(estimate.points["z"]), estimate.image[..., ::-1]
    np.savez(sys.argv[2], depth=depth_m, K=estimate.camera.matrix, rgb=bgr, seg=estimate.instances)
