# FLIR Blackfly S under ros-drivers/flir_camera_driver.
#
# Set pixel_format to Mono8 or Mono16 (BayerRG8 or BayerRG16 for colour). The driver publishes nothing for
# the Polarized formats. Turn gamma and white balance off.
#
# Unconfirmed: that these formats give the untouched mosaic, and the direction of the angles.
image_topic: /flir_camera/image_raw
