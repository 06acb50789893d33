"""What makes the method fast and safe: devices, batches, checkpoints and several processes.

It changes results only by rounding.
"""
