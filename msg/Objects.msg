# The transparent objects of one frame or one scan. Published only with a cloud, so an empty list means there are none.

std_msgs/Header header
Object[] objects
