"""Allow-lists for LightGBM 4.7: names that the reader implements, or that predictions do not use."""

from provenn.perturbation.backends.schema import build_schema

VERSIONS = ("v2", "v3", "v4")
HEADER_FIELDS = build_schema(
    """average_output feature_infos feature_names label_index max_feature_idx monotone_constraints num_class
    num_tree_per_iteration objective tree_sizes version"""
)
TREE_FIELDS = build_schema(
    """decision_type internal_count internal_value internal_weight is_linear leaf_count leaf_value
    leaf_weight left_child num_cat num_leaves right_child shrinkage split_feature split_gain threshold"""
)

# Canonical names, without aliases.
PARAMETERS = build_schema(
    """alpha auc_mu_weights bagging_by_query bagging_fraction bagging_freq bagging_seed
    bin_construct_sample_cnt boost_from_average boosting cat_l2 cat_smooth categorical_feature
    cegb_penalty_feature_coupled cegb_penalty_feature_lazy cegb_penalty_split cegb_tradeoff class_weight
    config convert_model convert_model_language data data_random_seed data_sample_strategy deterministic
    device_type drop_rate drop_seed early_stopping_min_delta early_stopping_round enable_bundle eval_at
    extra_seed extra_trees fair_c feature_contri feature_fraction feature_fraction_bynode
    feature_fraction_seed feature_pre_filter first_metric_only force_col_wise force_row_wise
    forcedbins_filename forcedsplits_filename gpu_device_id gpu_device_id_list gpu_platform_id gpu_use_dp
    group_column header histogram_pool_size ignore_column importance_type input_model
    interaction_constraints is_enable_sparse is_provide_training_metric is_unbalance label_column label_gain
    lambda_l1 lambda_l2 lambdarank_norm lambdarank_position_bias_regularization lambdarank_truncation_level
    learning_rate linear_lambda linear_tree local_listen_port machine_list_filename machines max_bin
    max_bin_by_feature max_cat_threshold max_cat_to_onehot max_delta_step max_depth max_drop metric
    metric_freq min_data_in_bin min_data_in_leaf min_data_per_group min_gain_to_split
    min_sum_hessian_in_leaf monotone_constraints monotone_constraints_method monotone_penalty
    multi_error_top_k neg_bagging_fraction num_class num_gpu num_grad_quant_bins num_iteration_predict
    num_iterations num_leaves num_machines num_threads objective objective_seed other_rate output_model
    output_result parser_config_file path_smooth poisson_max_delta_step pos_bagging_fraction pre_partition
    precise_float_parser pred_early_stop pred_early_stop_freq pred_early_stop_margin predict_contrib
    predict_disable_shape_check predict_leaf_index predict_raw_score quant_train_renew_leaf refit_decay_rate
    reg_sqrt save_binary saved_feature_importance_type scale_pos_weight seed sigmoid skip_drop snapshot_freq
    start_iteration_predict stochastic_rounding task time_out top_k top_rate tree_learner
    tweedie_variance_power two_round uniform_drop use_missing use_quantized_grad valid verbosity
    weight_column xgboost_dart_mode zero_as_missing"""
)
