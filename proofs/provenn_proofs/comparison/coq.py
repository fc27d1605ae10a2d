"""Hamid's knn-search-coq at commit 03e7847, and its sequel knn-classify-sbmf24 at fb4ceff."""

from provenn_proofs.comparison.development import Development, ExternalTheorem

_SELECT, _INSERT = ("quickselect",), ("bounded_insert",)
_NO_SPLIT = "Boxes are fitted to their points, not split."
_SORTED_QUEUE = "The queue is a sorted array: the maximum is its last entry."
_FIXED_QUEUE = "The queue is an array of k entries."
_SINGLE_NEIGHBOR = "The case k = 1."

SEARCH = Development(
    title="Coq: knn-search-coq",
    scope="All sizes. Natural numbers, Manhattan distance, functional lists. No program is extracted.",
    trusted_base="Coq's kernel. No axioms.",
    proof_lines="4,146, plus 301 of definitions",
    time="32 CPU s with one unused lemma admitted; over 180 s without",
    unmatched_results=(
        "Proof terms that a small kernel checks.",
        "Quickselect for any total preorder; provenn's is for floats.",
        "Search over any queue that satisfies an interface; provenn's uses one queue.",
        "The whole program. provenn omits the Python that validates input and allocates arrays.",
    ),
    theorems=(
        ExternalTheorem(
            "partitions_permutation",
            "The three parts are a permutation of the list.",
            ("partition",),
            "Two parts, in place.",
        ),
        ExternalTheorem("qsp_permutation", "Selection permutes the elements.", _SELECT),
        ExternalTheorem("qsp_position", "The selected element has the given rank.", _SELECT),
        ExternalTheorem("qsp_all_smaller", "No element before it is larger.", _SELECT),
        ExternalTheorem("qsp_all_larger", "No element after it is smaller.", _SELECT),
        ExternalTheorem(
            "qsp_works", "With enough fuel there is a result.", _SELECT, "Termination, by a ranking function."
        ),
        ExternalTheorem(
            "quick_select_exists_correct",
            "A result exists and has those properties.",
            _SELECT,
            "Floats only.",
        ),
        ExternalTheorem(
            "cep_min_dist",
            "The clamped query is the nearest point of a box.",
            ("closest_point",),
            "With rounding, for every p.",
        ),
        ExternalTheorem(
            "closest_edge_point_min_dist", "The same, for the box type.", ("closest_point", "closest_points")
        ),
        ExternalTheorem(
            "unbounded_contains", "The infinite box contains every point.", (), "There is no infinite box."
        ),
        ExternalTheorem("bb_within_split_lft", "The left half of a box lies in it.", (), _NO_SPLIT),
        ExternalTheorem("bb_within_split_rgt", "The right half of a box lies in it.", (), _NO_SPLIT),
        ExternalTheorem(
            "insert_relate",
            "Insertion adds exactly that element.",
            _INSERT,
            "Insertion and eviction are one step.",
        ),
        ExternalTheorem("delete_max_Some_relate", "Deletion removes one maximum.", _INSERT, _SORTED_QUEUE),
        ExternalTheorem("peek_max_Some_relate", "Peeking returns a maximum.", _INSERT, _SORTED_QUEUE),
        ExternalTheorem("size_relate", "The size counts the elements.", _INSERT),
        ExternalTheorem(
            "le_props_ith_leb",
            "The order on one axis is a total preorder.",
            (),
            "Built into the checker's floats.",
        ),
        ExternalTheorem("build_kdtree_bounded", "The built tree respects its boxes.", ("build",)),
        ExternalTheorem(
            "In_kdtree_bounded_bb_contains",
            "A box contains all points below it.",
            ("build",),
            "provenn's definition of bounded.",
        ),
        ExternalTheorem("data_tree_same", "Tree and data have the same members.", ("build",)),
        ExternalTheorem(
            "nn_search_correct",
            "1-NN finds a nearest point of a bounded tree.",
            ("search",),
            _SINGLE_NEIGHBOR,
        ),
        ExternalTheorem(
            "nn_search_build_kdtree_always_result_correct",
            "1-NN finds a nearest point of the built tree.",
            ("knn",),
            _SINGLE_NEIGHBOR,
        ),
        ExternalTheorem(
            "build_kdtree_contents_perm", "The tree contains a permutation of the data.", ("build",)
        ),
        ExternalTheorem(
            "pq_to_list_relate",
            "Converting a queue to a list returns its contents.",
            (),
            "The queue is the result.",
        ),
        ExternalTheorem(
            "insert_bounded_relate", "A full queue evicts a maximum.", _INSERT, "Ties are broken by row."
        ),
        ExternalTheorem("insert_bounded_preserve_max", "A full queue stays full.", _INSERT),
        ExternalTheorem(
            "insert_bounded_lt_preserve_max",
            "A queue that is not full grows by one.",
            _INSERT,
            "Unless it contains the entry, or the key exceeds the limit.",
        ),
        ExternalTheorem("insert_bounded_le_preserve_max", "The size stays at most K.", _INSERT),
        ExternalTheorem(
            "insert_bounded_preserve_max_eq", "A size of K or more is preserved.", _INSERT, _FIXED_QUEUE
        ),
        ExternalTheorem(
            "knn_search_build_size_gen",
            "From s entries, search ends with min(K, n + s).",
            ("knn_size",),
            "For s = 0 only.",
        ),
        ExternalTheorem(
            "knn_preserve_size_max",
            "Search keeps a full queue full.",
            (),
            "A search starts with an empty queue.",
        ),
        ExternalTheorem(
            "knn_full_relate_gen",
            "No discarded point is nearer than a retained point.",
            ("search",),
            "From an empty queue; also order and ties.",
        ),
        ExternalTheorem(
            "knn_search_build_kdtree_correct",
            "The result is min(K, n) nearest points.",
            ("knn", "knn_size"),
            "Also order, ties, rounding, indices and overflow.",
        ),
    ),
)

_VOTE = ("vote_has_most_votes",)
_TIE_BREAK = "A tie goes to the lowest label."

CLASSIFY = Development(
    title="Coq: knn-classify-sbmf24",
    scope="All sizes. Natural numbers, any distance that is monotone in each coordinate.",
    trusted_base="Coq's kernel.",
    proof_lines="not counted",
    time="not run",
    unmatched_results=(
        "Search for an abstract distance; provenn covers the Minkowski distances.",
        "One theorem from data to label. provenn has two, connected by unproved Python.",
    ),
    theorems=(
        ExternalTheorem(
            "manhattan_dist_wf", "Manhattan distance is monotone.", ("manhattan",), "With rounding."
        ),
        ExternalTheorem(
            "plurality_is_plurality", "A winning label is strictly the most frequent.", _VOTE, _TIE_BREAK
        ),
        ExternalTheorem(
            "isplurality_is_plurality", "A strictly most frequent label wins.", _VOTE, _TIE_BREAK
        ),
        ExternalTheorem(
            "classify_correct",
            "The prediction is the plurality of K nearest points.",
            ("knn", *_VOTE),
            "Not composed.",
        ),
    ),
)
