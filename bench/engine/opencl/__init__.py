"""The speed and correctness of the OpenCL back end."""
