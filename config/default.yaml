# The defaults, written by tools/write_reference.py. Copy this file and pass it as params_file.
/**:
  ros__parameters:
    # Mono (imx250mzr) or colour (imx250myr) mosaic. auto goes by the encoding and by the pixels. Allowed:
    # auto, imx250mzr, imx250myr.
    sensor: "auto"

    # Remove a colour sensor's green cast. Turn it off if the camera has done so.
    white_balance: true

    # compact, cdpr, cdpr-standard, a folder, or a hub name as owner/repository[/subfolder]. auto is cdpr on a
    # discrete CUDA GPU with 6 GB free, otherwise compact.
    model: "auto"

    # cpu, cuda or cuda:N. auto is CUDA where there is one.
    device: "auto"

    # Number type of the networks. auto is float16 on CUDA, bfloat16 on a CPU that has it natively, else
    # float32. Allowed: auto, float32, float16, bfloat16.
    precision: "auto"

    # The model's longer side in pixels. 0 is the input's own, -1 what the model was trained at. Allowed: -1
    # to 2048.
    resolution: -1

    # Denoising steps of a diffusion model. 0 is the checkpoint's own: 4 or 50. Allowed: 0 to 999.
    steps: 0

    # Diffusion samples a frame, merged by their median. Allowed: 1 to 32.
    ensemble: 1

    # Seed of the diffusion noise, which is the same for every frame. Allowed: 0 to 9223372036854775807.
    seed: 0

    # What gives depth its scale. auto takes the first that is given and fits. Allowed: auto, depth, plane,
    # marker, distance, none.
    anchor: "auto"

    # The table as a, b, c, d with ax + by + cz + d = 0, in the optical frame and in metres. Allowed: 4
    # numbers.
    table_plane: ""

    # Side of the black square of a marker that lies on the table. 0 is no marker. Allowed: 0 to 2.
    marker_size_m: 0.0

    # The marker's kind. Allowed: apriltag_36h11, apriltag_25h9, apriltag_16h5, aruco_4x4_250, aruco_5x5_250,
    # aruco_6x6_250.
    marker_family: "apriltag_36h11"

    # The marker's number. -1 takes the largest in view. Allowed: -1 to 10000.
    marker_id: -1

    # From the lens to the table along the optical axis. 0 is not measured. Allowed: 0 to 5.
    table_distance_m: 0.0

    # Longer side of the outputs in pixels, or full for the input's size. auto divides the input by the
    # smallest whole number that gives 640 or less.
    output_size: "auto"

    # Less confident pixels are NaN in the cloud. Allowed: 0 to 1.
    min_confidence: 0.1

    # Farther pixels are NaN in the cloud. Allowed: 0.05 to 100.
    max_range_m: 5.0

    # The cloud keeps every Nth row and column. Allowed: 1 to 16.
    cloud_stride: 1

    # ROS calibration file to use instead of the camera_info topic.
    camera_info_file: ""

    # The depth camera's optical frame in the polarization camera's, as x, y, z, qx, qy, qz, qw. Empty looks
    # it up in TF. Allowed: 7 numbers.
    depth_pose: ""

    # A depth image whose stamp is further than this from the frame's is not used. Allowed: 0 to 3600.
    max_anchor_offset_s: 0.1

    # A TF frame whose xy plane is the table, for a camera that moves.
    table_frame: ""

    # Average depth over frames while nothing in the picture moves.
    steady: true

    # Compute only when ~/estimate is called.
    on_request: false

    # ~/depth in metres, or in millimetres with 0 for unknown. Allowed: 32FC1, 16UC1.
    depth_encoding: "32FC1"

    # The fields of ~/points. GPD uses normals only from xyz_normals. Allowed: all, xyz_normals.
    cloud_fields: "all"

    # Configure and activate without a lifecycle manager.
    autostart: true
