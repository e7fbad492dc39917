# The defaults, written by tools/write_reference.py. Copy this file and pass it as params_file.
/**:
  ros__parameters:
    # Layout of the four polarizer angles. auto reads one channel as a mosaic, and four channels as one angle
    # each. tiles expects one angle in each quarter of the image. topics expects one angle on each of
    # image_raw/angle_0, _45, _90 and _135. Allowed: auto, tiles, topics.
    raw_form: "auto"

    # ROS or GenICam pixel format, if the driver reports none or a wrong one.
    encoding: ""

    # Polarizer angles in degrees, row by row. Empty means 90 45 135 0 for a mosaic, and 0 45 90 135 for
    # channels and tiles. Allowed: 4 numbers.
    angles: ""

    # Bayer pattern of a colour mosaic's first four cells. auto reads it from the encoding, and falls back to
    # rggb. Allowed: auto, rggb, bggr, grbg, gbrg.
    bayer_order: "auto"

    # Number of bits used in 16-bit pixels, 8 to 16, counted from the least significant bit. 0 reads it from
    # the encoding, or else detects 12 or 16 bits from the pixel values. Allowed: 0 to 16.
    bit_depth: 0

    # Region of interest: x and y of the first pixel on the sensor. Empty reads them from CameraInfo. Allowed:
    # 2 numbers.
    roi_offset: ""

    # Mirroring set in the camera (ReverseX and ReverseY). The image and its intrinsics are flipped back.
    # Allowed: none, horizontal, vertical, both.
    mirror: "none"

    # Pixel value with the lens capped. Allowed: 0 to 16384.
    black_level: 0.0

    # Dark and flat-field corrections from `cdpr calibrate sensor`.
    sensor_calibration: ""

    # Metres for each count of a 16-bit depth image. Some cameras use 0.00025 or 0.0001. Allowed: 1e-06 to
    # 0.1.
    depth_unit_m: 0.001

    # Mono (imx250mzr) or colour (imx250myr) mosaic. auto detects it from the encoding and the pixel values.
    # Allowed: auto, imx250mzr, imx250myr.
    sensor: "auto"

    # Remove a colour sensor's green cast. Turn it off if the camera has done so.
    white_balance: true

    # Reflection removal. picture removes the reflection of a glass pane and outputs the result as
    # transmission. depth also uses that result as the model's input, so the model cannot use reflections to
    # detect glass. Allowed: none, picture, depth.
    dereflect: "none"

    # Weights for reflection removal: bundled, or a folder written by `cdpr train dereflect`.
    dereflect_model: "bundled"

    # compact, cdpr, cdpr-standard, a folder, or a Hugging Face Hub name as owner/repository[/subfolder]. auto
    # is compact.
    model: "auto"

    # Folder or hub name of a diffusion checkpoint that supplies the normals.
    normals_model: ""

    # cpu, cuda or cuda:N. auto uses CUDA if it is available.
    device: "auto"

    # Number type of the networks. auto is float16 on CUDA, bfloat16 on a CPU with native support for it, and
    # float32 otherwise. On OpenVINO, it is int8 for the bundled model and after `cdpr quantize`. Allowed:
    # auto, float32, float16, bfloat16.
    precision: "auto"

    # The library that runs a compact network. auto is OpenVINO on an x86 CPU with AVX2, if it is installed,
    # precision is auto or float32, and compile is off. Otherwise it is torch. Allowed: auto, torch, openvino.
    backend: "auto"

    # Launch each stage on a GPU as one CUDA graph. This has not been run on a GPU.
    cuda_graphs: false

    # Longer side of the model's input in pixels. 0 keeps the image's size, and -1 uses the model's preferred
    # size. Allowed: -1 to 2048.
    resolution: -1

    # Denoising steps of a diffusion model. 0 uses the checkpoint's default: 4 or 50. Allowed: 0 to 999.
    steps: 0

    # fast runs a diffusion model in one step, with tiny_autoencoder. Its accuracy has not been measured.
    # Allowed: paper, fast.
    preset: "paper"

    # Folder or hub name of the fast preset's autoencoder.
    tiny_autoencoder: "madebyollin/taesd"

    # Compile the networks. Needs a C++ compiler, and takes minutes the first time for each image size.
    compile: false

    # Number of diffusion samples per frame. Their median is the result. Allowed: 1 to 32.
    ensemble: 1

    # Paint glass grey before a diffusion model sees it. It is for checkpoints that see through glass.
    paint_over: false

    # Test-time augmentation: also run the model on a mirrored frame, a recoloured frame or both, and average
    # the results. Each augmentation doubles the inference time. auto is mirror for a compact model that sees
    # no depth camera, and else none. Allowed: auto, none, mirror, colour, both.
    augment: "auto"

    # The most close-ups that a compact model takes of small or faint glass. Each is one pass of the model.
    # Allowed: 0 to 8.
    close_ups: 1

    # Seed of the diffusion noise, which is the same for every frame. Allowed: 0 to 9223372036854775807.
    seed: 0

    # Source of the metric scale. auto uses the best anchor that is provided, and checks it against the
    # others. Allowed: auto, depth, plane, marker, distance, none.
    anchor: "auto"

    # The anchor to use while the first one fails or has stopped. With none, there is then no cloud. Allowed:
    # none, depth, plane, marker, distance.
    fallback_anchor: "none"

    # The table plane as a, b, c, d with ax + by + cz + d = 0, in the optical frame and in metres. Allowed: 4
    # numbers.
    table_plane: ""

    # Side of the black square of a marker that lies on the table. 0 means no marker. Allowed: 0 to 2.
    marker_size_m: 0.0

    # The marker's AprilTag family or ArUco dictionary. Allowed: apriltag_36h11, apriltag_25h9, apriltag_16h5,
    # aruco_4x4_250, aruco_5x5_250, aruco_6x6_250.
    marker_family: "apriltag_36h11"

    # The marker's id. -1 uses the largest marker in view. Allowed: -1 to 10000.
    marker_id: -1

    # Distance from the lens to the table along the optical axis. 0 means not measured. Allowed: 0 to 5.
    table_distance_m: 0.0

    # Folder of STL, OBJ, PLY or GLB meshes, in metres and with z up. An object that matches one gets its name
    # and its true size.
    parts: ""

    # Longer side of the outputs in pixels, or full for the input's size. auto divides the input by the
    # smallest whole number that gives 640 or less.
    output_size: "auto"

    # Guided upsampling: align the model's depth edges with the edges in the image.
    guided_edges: false

    # Pixels with a lower confidence are NaN in the cloud. Allowed: 0 to 1.
    min_confidence: 0.1

    # Pixels beyond this range are NaN in the cloud. Allowed: 0.05 to 100.
    max_range_m: 5.0

    # The cloud keeps every Nth row and column. Allowed: 1 to 16.
    cloud_stride: 1

    # The camera's optical frame. Overrides the frame id of the images.
    frame_id: ""

    # arrival replaces each image's stamp with the time at which it was received or recorded. Use it for a
    # camera with its own clock. Allowed: message, arrival.
    stamp: "message"

    # ROS calibration file with the intrinsics, to use instead of the camera_info topic.
    camera_info_file: ""

    # Extrinsics of the depth camera: the pose of its optical frame in the polarization camera's optical
    # frame, as x, y, z, qx, qy, qz, qw. Empty looks it up in TF. Allowed: 7 numbers.
    depth_pose: ""

    # Largest allowed difference between the stamps of a frame and its depth image. Allowed: 0 to 3600.
    max_anchor_offset_s: 0.1

    # A TF frame whose xy plane is the table, for a camera that moves.
    table_frame: ""

    # A TF frame that is fixed to the scene, such as base_link. Objects are published in it, and scans and
    # exported frames take the camera's pose from it.
    pose_frame: ""

    # Temporal filter: average depth over frames while nothing in the image moves.
    steady: true

    # Encoding of ~/depth: 32FC1 in metres, or 16UC1 in millimetres with 0 for unknown. Allowed: 32FC1, 16UC1.
    depth_encoding: "32FC1"

    # The fields of ~/points. GPD uses the normals only if this is xyz_normals. Allowed: all, xyz_normals.
    cloud_fields: "all"

    # Compute only when ~/estimate or ~/scan is called.
    on_request: false

    # Configure and activate without a lifecycle manager.
    autostart: true
