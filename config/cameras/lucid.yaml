# Lucid Phoenix and Triton under lucidvisionlabs/arena_camera_ros2.
#
# Start the driver with pixelformat:=mono8 (bayer_rggb8 for colour) and qos_reliability:=reliable.
# It publishes no CameraInfo: give camera_info_file, which `cdpr calibrate lens` makes.
# If it leaves the encoding empty, set encoding to the camera's format, such as PolarizeMono8.
#
# Unconfirmed: Sony's angle layout and its direction, and that Mono8 is the same data as PolarizeMono8.
image_topic: /arena_camera_node/images
frame_id: camera_optical_frame  # the driver puts a frame counter there
stamp: arrival  # it stamps by the camera's clock, with which no depth image would pair
