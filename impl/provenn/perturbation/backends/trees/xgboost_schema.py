"""Allow-lists for XGBoost 3.4: names that the reader implements, or that predictions do not use."""

from provenn.perturbation.backends.schema import build_schema

_TREE = build_schema(
    """base_weights categories categories_nodes categories_segments categories_sizes default_left id
    left_children loss_changes parents right_children split_conditions split_indices split_type
    sum_hessian""",
    tree_param=build_schema("num_deleted num_feature num_nodes size_leaf_vector"),
)
_TREE_MODEL_PARAMETERS = build_schema("num_parallel_tree num_trees size_leaf_vector")
_TREE_MODEL = build_schema(
    "iteration_indptr tree_info weight_drop",
    cats=build_schema("enc feature_segments sorted_idx"),
    gbtree_model_param=_TREE_MODEL_PARAMETERS,
    trees=_TREE,
)
_MODEL_PARAMETERS = build_schema("base_score boost_from_average num_class num_feature num_target")
_OBJECTIVE = build_schema(
    "name",
    poisson_regression_param=build_schema("max_delta_step"),
    pseudo_huber_param=build_schema("huber_slope"),
    quantile_loss_param=build_schema("quantile_alpha"),
    reg_loss_param=build_schema("scale_pos_weight"),
    softmax_multiclass_param=build_schema("num_class"),
    tweedie_regression_param=build_schema("tweedie_variance_power"),
)

MODEL_SCHEMA = build_schema(
    "version",
    learner=build_schema(
        "attributes feature_names feature_types",
        # Dart files from earlier versions have `gbtree` and `weight_drop` here. XGBoost converts them.
        gradient_booster=build_schema(
            "name weight_drop", model=_TREE_MODEL, gbtree=build_schema("name", model=_TREE_MODEL)
        ),
        learner_model_param=_MODEL_PARAMETERS,
        objective=_OBJECTIVE,
    ),
)

# `Booster.save_config`. The sections that only training reads may have any contents.
CONFIG_SCHEMA = build_schema(
    "version",
    learner=build_schema(
        "metrics",
        generic_param=build_schema(
            """device fail_on_invalid_gpu_id n_jobs nthread random_state rng_state seed seed_per_iteration
            validate_parameters"""
        ),
        gradient_booster=build_schema(
            "dart_train_param gbtree_train_param name specified_updater tree_train_param updater",
            gbtree_model_param=_TREE_MODEL_PARAMETERS,
        ),
        learner_model_param=_MODEL_PARAMETERS,
        learner_train_param=build_schema("booster disable_default_eval_metric multi_strategy objective"),
        objective=_OBJECTIVE,
    ),
)

ESTIMATOR_PARAMETERS = build_schema(
    """base_score booster callbacks colsample_bylevel colsample_bynode colsample_bytree device
    early_stopping_rounds enable_categorical eval_metric feature_types feature_weights gamma grow_policy
    importance_type interaction_constraints learning_rate max_bin max_cat_threshold max_cat_to_onehot
    max_delta_step max_depth max_leaves min_child_weight missing monotone_constraints multi_strategy
    n_estimators n_jobs num_parallel_tree objective random_state reg_alpha reg_lambda sampling_method
    scale_pos_weight subsample tree_method validate_parameters verbosity"""
)
