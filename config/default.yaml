# The defaults, written by tools/write_reference.py. Copy this file and pass it as params_file.
/**:
  ros__parameters:
    # auto takes one channel for a mosaic and four for the angles. tiles has one angle in each quarter of the
    # image, and topics one in each of image_raw/angle_0, _45, _90 and _135. Allowed: auto, tiles, topics.
    raw_form: "auto"

    # ROS or GenICam pixel format, for a driver that names none or a wrong one.
    encoding: ""

    # The polarizers in degrees, row by row. Empty is 90 45 135 0 for a mosaic, 0 45 90 135 for channels and
    # tiles. Allowed: 4 numbers.
    angles: ""

    # Colours of a colour mosaic's first four cells. auto goes by the encoding, or else is rggb. Allowed:
    # auto, rggb, bggr, grbg, gbrg.
    bayer_order: "auto"

    # Bits in use, from the low end of 16-bit pixels. 0 goes by the encoding, or else tells 12 from 16.
    # Allowed: 0 to 16.
    bit_depth: 0

    # x and y of the first pixel on the sensor. Empty goes by CameraInfo. Allowed: 2 numbers.
    roi_offset: ""

    # The camera's ReverseX and ReverseY. The image and its calibration are flipped back. Allowed: none,
    # horizontal, vertical, both.
    mirror: "none"

    # Pixel value with the lens capped. Allowed: 0 to 16384.
    black_level: 0.0

    # Dark and flat-field corrections from `cdpr calibrate sensor`.
    sensor_calibration: ""

    # Mono (imx250mzr) or colour (imx250myr) mosaic. auto goes by the encoding and by the pixels. Allowed:
    # auto, imx250mzr, imx250myr.
    sensor: "auto"

    # Remove a colour sensor's green cast. Turn it off if the camera has done so.
    white_balance: true

    # picture removes the reflection of a pane and gives the result as transmission. depth also shows that to
    # the model, which then lacks reflections as a cue to glass. Allowed: none, picture, depth.
    dereflect: "none"

    # Or a folder that `cdpr train dereflect` wrote.
    dereflect_model: "bundled"

    # compact, cdpr, cdpr-standard, a folder, or a hub name as owner/repository[/subfolder]. auto is cdpr on a
    # discrete CUDA GPU with 6 GB free, otherwise compact.
    model: "auto"

    # Folder or hub name of a diffusion checkpoint that supplies the normals.
    normals_model: ""

    # cpu, cuda or cuda:N. auto is CUDA where there is one.
    device: "auto"

    # Number type of the networks. auto is float16 on CUDA, bfloat16 on a CPU that has it natively, else
    # float32. Allowed: auto, float32, float16, bfloat16.
    precision: "auto"

    # The model's longer side in pixels. 0 is the input's own, -1 the size that suits the model. Allowed: -1
    # to 2048.
    resolution: -1

    # Denoising steps of a diffusion model. 0 is the checkpoint's own: 4 or 50. Allowed: 0 to 999.
    steps: 0

    # fast runs a diffusion model in one step, with tiny_autoencoder. Its accuracy is unmeasured. Allowed:
    # paper, fast.
    preset: "paper"

    # Folder or hub name of the fast preset's autoencoder.
    tiny_autoencoder: "madebyollin/taesd"

    # Compile the networks. Needs a C++ compiler, and takes minutes the first time for each image size.
    compile: false

    # Diffusion samples a frame, merged by their median. Allowed: 1 to 32.
    ensemble: 1

    # Also run the model on a mirrored frame, a recoloured one or both, and average. Each doubles its time.
    # auto is mirror for a compact model, and none for a diffusion model. Allowed: auto, none, mirror, colour,
    # both.
    augment: "auto"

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

    # Move the model's depth edges onto the picture's when enlarging.
    guided_edges: false

    # Less confident pixels are NaN in the cloud. Allowed: 0 to 1.
    min_confidence: 0.1

    # Farther pixels are NaN in the cloud. Allowed: 0.05 to 100.
    max_range_m: 5.0

    # The cloud keeps every Nth row and column. Allowed: 1 to 16.
    cloud_stride: 1

    # The camera's optical frame, instead of the one that the images name.
    frame_id: ""

    # arrival replaces each image's stamp by when it was received or recorded, for a camera with its own
    # clock. Allowed: message, arrival.
    stamp: "message"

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

    # ~/depth in metres, or in millimetres with 0 for unknown. Allowed: 32FC1, 16UC1.
    depth_encoding: "32FC1"

    # The fields of ~/points. GPD uses normals only from xyz_normals. Allowed: all, xyz_normals.
    cloud_fields: "all"

    # Compute only when ~/estimate is called.
    on_request: false

    # Configure and activate without a lifecycle manager.
    autostart: true
