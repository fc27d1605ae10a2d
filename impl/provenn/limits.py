"""The size limits. Input that exceeds one raises `InputError`. `docs/limits.md` defines each limit."""

from provenn_spec.neighbors import kdtree as _kdtree

# Tables
MAX_TABLE_BYTES = 2**31  # after decompression
MAX_WORKBOOK_BYTES = 2**29  # after decompression
MAX_TABLE_CELLS = 250_000_000
MAX_TABLE_COLUMNS = 20_000

# Search
MAX_POINTS = _kdtree.MAX_POINTS  # a precondition of the kernels
MAX_LISTED_NEIGHBORS = MAX_TABLE_CELLS // 4  # over all queries of `provenn knn`
MAX_PLOT_CLASSES = 20

# certify
MAX_QUERY_LABEL_PAIRS = 2**28
MAX_SCALED_FEATURE = 1e150  # the square of a larger difference could overflow
MIN_SCALED_MAGNITUDE = 1e-100  # of the largest scaled feature; below it, every square could underflow to 0

# robustness
MAX_TREE_MODEL_BYTES = 2**30
MAX_TREE_NODES = 50_000_000
MAX_TREE_FEATURES = 10_000_000
MAX_INPUT_MAGNITUDE = 1e38
MAX_EPSILON = 1e30

# ONNX
MAX_ONNX_BYTES = 2**28
MAX_GRAPH_NODES = 10_000
MAX_NEURONS = 1_000_000
MAX_NETWORK_WEIGHTS = 20_000_000  # with convolutions and pooling unrolled

# VNN-LIB
MAX_PROPERTY_BYTES = 2**26
MAX_PROPERTY_NESTING = 100
MAX_NUMBER_DIGITS = 1200  # of a numerator or a denominator
MAX_PROPERTY_CASES = 100_000  # in disjunctive normal form
MAX_PROPERTY_COMPARISONS = 5_000_000  # over all cases
MAX_INSTANCES = 100_000

# prove
MAX_SOURCE_BYTES = 2_000_000

# capacity
MAX_CIRCUIT_INPUTS = 1024
MAX_CIRCUIT_WEIGHTS = 2_000_000  # counted as if none were shared
MAX_WEIGHT_BITS = 4096  # of a numerator or a denominator
MAX_MATRIX_ROWS = 4096  # of a matrix whose rank needs elimination
MAX_TENSOR_ENTRIES = MAX_MATRIX_ROWS**2
MAX_CIRCUIT_NESTING = 260  # a shallow model of 256 inputs
MAX_CERTIFICATE_BYTES = 2**28
