"""Frame folders, images, calibration files and results on disk."""
