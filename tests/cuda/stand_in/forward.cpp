// libcuda and libnvidia-ml are only names: their functions are in the library that they link.
