# Daheng MER2 POL, a USB3 Vision camera, under FraunhoferIOSB/camera_aravis2's camera_driver_uv.
#
# Set the driver's PixelFormat to Mono8 or Mono10 (BayerRG8 or BayerRG10 for colour), and set its frame_id.
# It shifts 10-bit pixels to the high end of 16 bits, so they need no setting here.
#
# Unconfirmed: the topic, which follows the driver's node name; Sony's angle layout and its direction; the colour order.
image_topic: /camera_driver_uv/image_raw
