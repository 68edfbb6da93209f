//! The table of contents. A behaviour that is missing here is dead code, which the compiler reports.

/// Calls a macro of this crate with one argument of the caller's, and then every behaviour, by area and by module.
#[doc(hidden)]
#[macro_export]
macro_rules! with_behaviours {
    ($($then:ident)::+, $argument:tt) => {
        $($then)::+! {
            $argument
            vectors {
                vectors::borrowing [
                    a_slice_is_the_host_copy,
                    a_vector_that_outlives_its_slice_takes_a_copy,
                    borrowing_vectors_can_trade_places,
                    a_panic_ends_the_borrow,
                ]
                vectors::soundness [
                    a_forgotten_view_leaves_its_vector_usable,
                    a_write_only_view_never_shows_freed_values,
                    a_forgotten_borrow_is_not_read_after_its_slice_has_gone,
                    results_and_failures_outlive_all_that_made_them,
                    inputs_may_be_one_vector_but_an_output_may_be_no_input,
                    a_forgotten_guard_of_a_field_is_an_error,
                ]
                vectors::vector [
                    views_and_kernels_see_each_others_changes,
                    arithmetic_matches_the_host,
                    norms_cope_with_nothing_with_nan_and_with_extremes,
                    mismatched_vectors_are_refused_and_left_whole,
                ]
            }
            plans {
                plans [
                    seeded_plans_agree_with_the_reference,
                ]
            }
            language {
                language::alone [
                    parameters_change_with_no_recompile,
                    a_function_updates_in_place_and_reduces,
                    gradients_go_direction_by_direction_and_tensors_in_voigt_order,
                    wrong_vectors_are_refused,
                    a_host_closure_runs_on_the_cpu_alone,
                ]
                language::control [
                    a_variable_can_be_first_assigned_in_branches,
                    each_point_iterates_until_it_converges,
                    a_loop_carries_writes_made_through_references_and_closures,
                    nested_loops_take_every_kind_of_exit,
                    blocks_and_matches_exit_early,
                    arrays_take_indices_that_the_data_chooses,
                    long_loops_and_large_arrays_work,
                    options_can_be_matched_and_passed_on,
                    iterators_have_their_usual_meaning,
                ]
                language::failure [
                    the_error_holds_the_message_of_the_lowest_failing_point,
                    a_point_that_has_failed_stops_there,
                    a_failed_output_cannot_be_read_until_it_is_written_again,
                ]
                language::stored [
                    a_number_that_its_type_cannot_hold_refuses_the_point,
                    a_material_number_is_checked_in_an_operator,
                    the_names_of_members_mean_nothing,
                ]
                language::translating [
                    logical_operators_keep_their_short_circuit,
                    an_if_used_as_a_value_heeds_its_condition,
                    a_variable_that_starts_as_a_constant_can_change,
                    a_break_in_a_match_leaves_the_loop,
                    a_helper_of_another_crate_needs_no_file,
                    integers_are_fields_and_index_tables,
                ]
                language::types [
                    structs_and_enums_have_methods_in_other_modules,
                    operators_can_be_overloaded,
                    integers_wrap_saturate_and_convert,
                    floats_have_their_methods,
                    small_matrices_work_as_in_nalgebra,
                    larger_matrices_are_solved_and_inverted,
                    symmetric_matrices_are_packed_and_decomposed,
                    complex_numbers_work_in_fields_and_vectors,
                    parameters_hold_nested_tables,
                ]
            }
            operators {
                operators::assembly [
                    scalar_matrices_match_on_every_shape,
                    matrices_match_for_random_orders_and_layouts,
                    oriented_matrices_match,
                    a_matrix_is_the_same_in_pieces_as_whole,
                    a_mixed_problem_assembles,
                    values_go_into_the_callers_pattern,
                    pointwise_matrices_hold_the_pullbacks,
                    a_complex_operator_assembles_as_complex_numbers,
                ]
                operators::binding [
                    on_binds_every_field_to_a_whole_space,
                    on_binds_faces_and_cells,
                    on_takes_parameters_and_data_in_order,
                    on_advances_a_state,
                    on_needs_a_space_with_a_geometry,
                    bind_takes_its_data_by_name,
                ]
                operators::constraints [
                    fixed_entries_have_rows_of_the_identity,
                    prescribed_values_can_change,
                    one_component_of_a_node_can_be_fixed,
                    ties_make_a_chain_periodic,
                    a_sum_heeds_the_constraints_of_any_term,
                    stacked_spaces_follow_their_own_prescribed_values,
                ]
                operators::derived [
                    a_linearisation_matches_differences_and_follows_its_state,
                    a_shift_weights_the_derivative_by_a_passive_field,
                    a_linear_part_leaves_out_sources_and_prescribed_values,
                    an_adjoint_by_a_number_is_one_by_a_constant_field,
                    a_coarse_operator_is_the_galerkin_product,
                    interpolation_keeps_oriented_functions,
                ]
                operators::faults [
                    the_order_of_fields_does_not_change_the_matrix,
                    a_rectangular_operator_assembles,
                    orientation_signs_do_not_reach_the_diagonal,
                    a_node_may_repeat_within_an_element,
                    a_field_with_no_basis_assembles,
                    point_blocks_follow_the_layout,
                    nothing_cached_outlives_a_change,
                    an_operator_on_no_elements_is_zero,
                    apply_add_overwrites_saved_values,
                ]
                operators::geometry [
                    the_divergence_theorem_holds_on_every_shape,
                    a_moved_mesh_is_seen_whatever_is_stored,
                    mirrored_tiny_and_huge_cells_scale_as_they_should,
                    affine_cells_are_noticed_until_they_bend,
                    a_surface_has_an_area_a_normal_and_a_tangential_gradient,
                    evaluation_at_points_reproduces_polynomials,
                ]
                operators::gradients [
                    a_gradient_is_the_force_under_any_constraints,
                    a_gradient_of_a_sum_is_solved_and_linearised,
                    a_gradient_couples_stacked_spaces,
                    a_gradient_needs_one_number_and_an_active_input,
                ]
                operators::passive [
                    factors_can_be_built_by_hand_or_inlined,
                    materials_are_terms_of_a_sum,
                    only_a_commit_advances_state,
                    a_failure_in_any_kernel_spoils_every_output,
                    an_operator_with_no_blocks_clears_its_passive_fields,
                    a_failure_names_the_element_of_the_whole_mesh,
                    the_lowest_failure_is_named_whatever_is_stored,
                ]
            }
            solves {
                solves::conditions [
                    transfers_read_prescribed_values,
                    the_last_condition_on_a_node_counts,
                    a_stack_keeps_values_for_entries_that_are_fixed_later,
                    solvers_refuse_sides_with_different_constraints,
                ]
                solves::defaults [
                    multigrid_solves_on_one_rank_and_on_several,
                ]
            }
        }
    };
}
