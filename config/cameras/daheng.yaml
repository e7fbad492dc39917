# Daheng MER2 POL under aussierobots/galaxy_camera_u3v.
#
# Ask the driver for bayer_rggb8 or bayer_rggb16; its default, rgb8, has lost the mosaic.
#
# Unconfirmed by Daheng: Sony's angle layout and its direction, and the colour order.
image_topic: /stereo/right/image_raw
frame_id: camera_optical_frame  # the driver puts a serial number there
bit_depth: 10  # in its 16-bit images; 8-bit ones ignore it
