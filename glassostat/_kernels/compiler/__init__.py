"""Extensions of numba that shorten the compilation of the kernels, and affect no other function."""
