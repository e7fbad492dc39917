# The defaults, written by tools/write_reference.py. Copy this file and pass it as params_file.
/**:
  ros__parameters:
    # Mono (imx250mzr) or colour (imx250myr) mosaic. auto goes by the encoding and by the pixels. Allowed:
    # auto, imx250mzr, imx250myr.
    sensor: "auto"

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

    # What gives depth its scale: a depth camera or the table's plane. auto takes the first that works.
    # Allowed: auto, depth, plane, none.
    anchor: "auto"

    # The table as a, b, c, d with ax + by + cz + d = 0, in the optical frame and in metres. Allowed: 4
    # numbers.
    table_plane: ""

    # Longer side of the outputs in pixels, or full for the input's size. auto divides the input by the
    # smallest whole number that gives 640 or less.
    output_size: "auto"

    # Less confident pixels are NaN in the cloud. Allowed: 0 to 1.
    min_confidence: 0.1

    # ROS calibration file to use instead of the camera_info topic.
    camera_info_file: ""

    # The depth camera's optical frame in the polarization camera's, as x, y, z, qx, qy, qz, qw. Needed when
    # the two images carry different frame ids. Allowed: 7 numbers.
    depth_pose: ""

    # A depth image whose stamp is further than this from the frame's is not used. Allowed: 0 to 3600.
    max_anchor_offset_s: 0.1

    # Configure and activate without a lifecycle manager.
    autostart: true
