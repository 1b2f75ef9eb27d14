"""What turns a world's rows into latents. Each encoder has a file in conf/encoder/."""
