# Any GenICam camera under FraunhoferIOSB/camera_aravis2.
#
# Choose any raw PixelFormat: the driver passes the polarized ones on under their GenICam names, which the node
# reads. Set the driver's frame_id. If the calibration was made at another size, the driver changes its width
# and height but not K, so calibrate at the size that you use.
#
# Unconfirmed: the topic, which follows the driver's node name; the angle layout, which is the vendor's.
image_topic: /camera_driver_gv/image_raw
