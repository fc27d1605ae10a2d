"""Two entries of Isabelle's Archive of Formal Proofs: Rau's KD_Tree and Bentkamp's Deep_Learning."""

from provenn_proofs.comparison.development import Development, ExternalTheorem

_BUILD, _SEARCH = ("build",), ("search",)
_HEIGHT = "The caller chooses the height, outside the proof."
_BOXES = "Bounding boxes instead of planes."

KD_TREE = Development(
    title="Isabelle: KD_Tree",
    scope="All sizes. Real numbers, Euclidean distance. The build needs distinct coordinates on every axis.",
    trusted_base="Isabelle/HOL.",
    proof_lines="not counted",
    time="not run",
    unmatched_results=(
        "Each split partitions the points on the widest axis. provenn's results do not depend on the splits.",
        "The height is the logarithm of the size.",
        "Range search in any box; provenn searches in balls, including cubes.",
    ),
    theorems=(
        ExternalTheorem(
            "set_build", "The tree contains exactly the input points.", _BUILD, "Also with equal points."
        ),
        ExternalTheorem("size_build", "The tree's size is the input's size.", _BUILD),
        ExternalTheorem(
            "invar_build",
            "Each split partitions the points on the widest axis.",
            (),
            "Only that boxes contain their points.",
        ),
        ExternalTheorem(
            "balanced_build",
            "Depths of leaves differ by at most 1.",
            ("balance",),
            "Siblings' sizes differ by at most 1.",
        ),
        ExternalTheorem(
            "complete_build",
            "2^h points give a complete tree.",
            ("balance",),
            "Every tree is complete; leaves contain several points.",
        ),
        ExternalTheorem("height_build", "That tree has height h.", (), _HEIGHT),
        ExternalTheorem("height_balanced", "A balanced tree has height ceil(log2 size).", (), _HEIGHT),
        ExternalTheorem("length_nearest_neighbors", "The result has min(n, size) points.", ("knn_size",)),
        ExternalTheorem(
            "sorted_wrt_dist_nearest_neighbors", "The result is sorted by distance.", _SEARCH, "Then by row."
        ),
        ExternalTheorem("set_nearest_neighbors", "The result is a subset of the tree.", _SEARCH),
        ExternalTheorem("distinct_nearest_neighbors", "The result has no duplicates.", _SEARCH, "Of rows."),
        ExternalTheorem(
            "dist_nearest_neighbors", "No omitted point is nearer.", ("search", "knn"), "For k >= 1."
        ),
        ExternalTheorem("cutoff_l", "Pruning at the plane is safe on the left.", ("closest_point",), _BOXES),
        ExternalTheorem("cutoff_r", "Pruning at the plane is safe on the right.", ("closest_point",), _BOXES),
        ExternalTheorem(
            "search_cbox",
            "Range search returns exactly the points in a box.",
            ("ball_search",),
            "Balls of any p.",
        ),
    ),
)

_UNREGISTERED = "Not in the theorem registry."
_CAPACITY_STATEMENTS = {
    "lookup_tensors_from_net": "A tensor's entries are the outputs on unit vectors.",
    "evaluate_net_from_tensors": "An output is the tensor contracted with the inputs.",
    "tensors_from_net_eqI": "Nets that agree on all inputs have equal tensors.",
    "matrix_rank_le_cp_rank": "No matricization has a rank above the CP-rank.",
    "cprank_shallow_model": "A shallow net of width Z has CP-rank at most Z.",
    "witness_tensor": "The witness's tensor is 1 on paired small indices, and 0 elsewhere.",
    "witness_matricization": "Its matricization is diagonal, with ones on rows_with_1.",
    "card_rows_with_1": "There are r^N_half such rows.",
    "witness_submatrix": "They select an identity matrix.",
    "polyfun_polynomial": "The minor on those rows is a polynomial in the weights.",
    "polynomial_p_not_0": "It is not the zero polynomial.",
    "if_polynomial_0_rank": "Where it is not zero, the CP-rank is at least r^N_half.",
    "if_polynomial_0_evaluate": "There, an equal shallow net is at least that wide.",
    "lebesgue_mpoly_zero_set": "A nonzero polynomial vanishes on a null set only.",
    "fundamental_theorem_network_capacity": "For almost all weights the CP-rank is at least r^N_half.",
    "fundamental_theorem_network_capacity_v2": "For almost all weights no narrower shallow net is equal.",
    "fundamental_theorem_network_capacity_v3": "The weights for which one is equal form a null set.",
}


def build_deep_learning_record() -> Development:
    """Return the record of Deep_Learning, with the counterparts that the theorem registry declares."""
    from provenn_proofs.theorems.capacity import NOT_DISCHARGED, THEOREMS

    def create_theorem(name: str, statement: str) -> ExternalTheorem:
        counterparts = tuple(
            theorem.name for theorem in THEOREMS if name in theorem.counterpart.replace(",", " ").split()
        )
        return ExternalTheorem(
            name,
            statement,
            counterparts,
            NOT_DISCHARGED.get(name.partition("_v")[0], "" if counterparts else _UNREGISTERED),
        )

    return Development(
        title="Isabelle: Deep_Learning",
        scope="All shapes and all real weights.",
        trusted_base="Isabelle/HOL.",
        proof_lines="not counted",
        time="not run",
        unmatched_results=(
            "Every shape; provenn covers the small shapes listed.",
            "CP-rank itself; provenn's theorems are about matricizations.",
            "'Almost all weights': the measure-theoretic step is not discharged here.",
        ),
        theorems=tuple(create_theorem(name, statement) for name, statement in _CAPACITY_STATEMENTS.items()),
    )
