# Basler acA2440-75ucPOL under basler/pylon-ros-camera.
#
# Set image_encoding to bayer_rggb8 or bayer_rggb16; the other formats are interpolated. Keep the white balance
# gains at 1, since they scale polarizer angles and not colours. K and P are zero until you calibrate.
#
# Unconfirmed by Basler: the angle layout, which is that of vibot-lab/Pola4all_2023. Test it with
# `cdpr check --polarizer-deg 30`.
image_topic: /my_camera/pylon_ros2_camera_node/image_raw
angles: "135 0 90 45"
