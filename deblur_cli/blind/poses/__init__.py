"""Camera poses: blur with roll, which changes across the frame."""
