"""Allow-lists for scikit-learn 1.10: names that the reader implements, or that predictions do not use."""

from provenn.perturbation.backends.schema import build_schema

PARAMETERS = build_schema(
    """alpha bootstrap categorical_features ccp_alpha class_weight criterion early_stopping init
    interaction_cst l2_regularization learning_rate loss max_bins max_depth max_features max_iter
    max_leaf_nodes max_samples min_impurity_decrease min_samples_leaf min_samples_split
    min_weight_fraction_leaf monotonic_cst n_estimators n_iter_no_change n_jobs oob_score quantile
    random_state scoring splitter subsample tol validation_fraction verbose warm_start"""
)
FITTED_ATTRIBUTES = build_schema(
    """classes_ do_early_stopping_ estimator_ estimators_ feature_names_in_ init_ is_categorical_
    max_features_ n_classes_ n_estimators_ n_features_in_ n_outputs_ n_trees_per_iteration_
    oob_decision_function_ oob_improvement_ oob_prediction_ oob_score_ oob_scores_ train_score_ tree_
    validation_score_"""
)
TREE_FIELDS = build_schema("max_depth node_count nodes values")
NODE_FIELDS = build_schema(
    """feature impurity left_cat_bitset left_child missing_go_to_left n_node_samples right_child split_kind
    threshold weighted_n_node_samples"""
)
HISTOGRAM_TREE_FIELDS = build_schema("binned_left_cat_bitsets nodes raw_left_cat_bitsets")
HISTOGRAM_NODE_FIELDS = build_schema(
    """bin_threshold bitset_idx count depth feature_idx gain is_categorical is_leaf left missing_go_to_left
    num_threshold right value"""
)
