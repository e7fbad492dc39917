# What became of one frame. Published for every frame that was processed or rejected.

std_msgs/Header header  # the frame's own

bool has_cloud
string reason  # why there is no cloud, and how to get one; empty if there is one

string anchor  # what gave the metres; empty if nothing did
float32 anchor_residual_m  # median distance from the scaled model to the anchor; NaN without one
float32 anchor_inlier_share  # of the anchor's usable pixels, 0 to 1; NaN without one

string model  # with its device and number type
string sensor  # how the mosaic was read

float32 polarization_ms
float32 model_ms
float32 geometry_ms
float32 latency_ms  # from the frame's arrival until its outputs were published

# Since activation.
uint64 frames_received
uint64 frames_processed
uint64 frames_skipped  # a newer frame arrived before their turn, or nobody had asked for one
uint64 frames_rejected  # malformed, or the model failed on them
