# One transparent object, with its cap and label.

uint16 id  # its value in ~/instances; it stays the same from frame to frame
string name  # of the known part that it is; empty for an unknown object
float32 confidence  # that it is a transparent object, 0 to 1

geometry_msgs/Pose pose  # of its centre, with z along its axis from the bottom to the top
shape_msgs/SolidPrimitive bounds  # the cylinder around it
float32 margin_m  # grown by this on every side, the cylinder holds the whole object 19 times in 20

bool is_open  # at the top
bool is_round  # it is a solid of revolution with these radii. If not, they only bound it
float32[] radii_m  # at even steps from the bottom to the top
