/* What has been compiled into users' programs: the types of the symbols, the numbers of constants
 * and the places of fields. A change to one fails to compile here. Before the next release, raise
 * the version that ends the symbols of inline code, so that old programs fail to link. A struct
 * with no SIZE may grow at its end. */
#include <adfold/adfold.h>
#include <adfold/detail/complex_functions.h>
#include <adfold/detail/handles.h>
#include <adfold/detail/refusal.h>
#include <adfold/lapack.h>

#define IS(name, number) _Static_assert((name) == (number), #name " has changed")
#define OPERATION(name, number) IS(AD_DETAIL_OP_##name, number)
#define SIZE(type, bytes) IS(sizeof(type), bytes)
#define AT(type, field, offset) IS(offsetof(type, field), offset)

/* These would take a declaration for a call. */
#undef ad_points
#undef ad_shape

// NOLINTBEGIN(readability-redundant-declaration,readability-named-parameter)
#include "adfold.symbols"
#include "adfold_lapack.symbols"
#ifdef HAS_MPI
#include <adfold/mpi.h>

#include "adfold_mpi.symbols"
#endif
// NOLINTEND(readability-redundant-declaration,readability-named-parameter)

// clang-format off
IS(AD_EXTERNAL_THREAD_SAFE, 1); IS(AD_MAX_RANK, 6); IS(AD_DETAIL_KIND_VARIABLE, 1);
IS(AD_DETAIL_KIND_DUAL, 2); IS(AD_DETAIL_KIND_NODE, 8); IS(AD_DETAIL_KIND_SHIFT, 60);
IS(AD_DETAIL_KIND_DIRECTED, 12);
IS(AD_DETAIL_DERIVED, 1); IS(AD_DETAIL_ID_STEP, 2); 
IS(AD_DETAIL_FAILED_NODE >> 56, 0xF8);

SIZE(ad_array, 8); AT(ad_array, id, 0);

SIZE(ad_box, 112); AT(ad_box, rank, 0); AT(ad_box, begin, 8); AT(ad_box, end, 56);
AT(ad_box, scratch_bytes, 104);

SIZE(ad_buffer, 32); AT(ad_buffer, count, 0); AT(ad_buffer, scalars, 8); AT(ad_buffer, arrays, 16);
AT(ad_buffer, bytes, 24);

AT(ad_check_options, size, 0); AT(ad_check_options, tolerance, 8);
AT(ad_check_options, entries, 16); AT(ad_check_options, directions, 24);
AT(ad_check_options, seed, 32);

IS(AD_CHECK_PASSED, 0); IS(AD_CHECK_KINK, 1); IS(AD_CHECK_UNDECIDED, 2); IS(AD_CHECK_FAILED, 3);

SIZE(ad_detail_builtin, 256); AT(ad_detail_builtin, reducer, 0);

SIZE(ad_detail_known, 3072); AT(ad_detail_known, shift, 0); AT(ad_detail_known, index, 2048);

AT(ad_detail_lane, window_shift, 0); AT(ad_detail_lane, window_span, 8);
AT(ad_detail_lane, next_id, 16); AT(ad_detail_lane, end_id, 24);
AT(ad_detail_lane, next_statement, 32); AT(ad_detail_lane, omitted_partial, 40);
AT(ad_detail_lane, window_index, 48); AT(ad_detail_lane, tape_shift, 56);
AT(ad_detail_lane, next_input, 64); AT(ad_detail_lane, end_input, 72); AT(ad_detail_lane, tape, 80);
AT(ad_detail_lane, known, 88);

OPERATION(strong, 0); OPERATION(quotient, 1); OPERATION(unless_nan, 2); OPERATION(sign, 3);
OPERATION(choose, 4); OPERATION(max_share, 5); OPERATION(fmax_share, 6); OPERATION(div_partial, 7);
OPERATION(atan_partial, 8); OPERATION(atan2_partial, 9); OPERATION(hypot_partial, 10);
OPERATION(pow_base_partial, 11); OPERATION(pow_exponent_partial, 12); OPERATION(bessel_by_order, 13);
OPERATION(tgamma_partial, 14); OPERATION(less, 15); OPERATION(less_equal, 16);
OPERATION(greater, 17); OPERATION(greater_equal, 18); OPERATION(equal, 19);
OPERATION(not_equal, 20); OPERATION(logical_and, 21); OPERATION(logical_or, 22);
OPERATION(logical_not, 23); OPERATION(add, 24); OPERATION(sub, 25); OPERATION(mul, 26);
OPERATION(div, 27); OPERATION(neg, 28); OPERATION(square, 29); OPERATION(abs, 30);
OPERATION(fabs, 31); OPERATION(fma, 32); OPERATION(linearized, 33); OPERATION(max, 34);
OPERATION(min, 35); OPERATION(fmax, 36); OPERATION(fmin, 37); OPERATION(at_least, 38);
OPERATION(at_most, 39); OPERATION(fdim, 40); OPERATION(sqrt, 41); OPERATION(cbrt, 42);
OPERATION(hypot, 43); OPERATION(pow, 44); OPERATION(exp, 45); OPERATION(exp2, 46);
OPERATION(expm1, 47); OPERATION(log, 48); OPERATION(log2, 49); OPERATION(log10, 50);
OPERATION(log1p, 51); OPERATION(sin, 52); OPERATION(cos, 53); OPERATION(tan, 54);
OPERATION(asin, 55); OPERATION(acos, 56); OPERATION(atan, 57); OPERATION(atan2, 58);
OPERATION(sinh, 59); OPERATION(cosh, 60); OPERATION(tanh, 61); OPERATION(asinh, 62);
OPERATION(acosh, 63); OPERATION(atanh, 64); OPERATION(erf, 65); OPERATION(erfc, 66);
OPERATION(lgamma, 67); OPERATION(tgamma, 68); OPERATION(floor, 69); OPERATION(ceil, 70);
OPERATION(trunc, 71); OPERATION(round, 72); OPERATION(rint, 73); OPERATION(nearbyint, 74);
OPERATION(logb, 75); OPERATION(fmod, 76); OPERATION(remainder, 77); OPERATION(copysign, 78);
OPERATION(nextafter, 79); OPERATION(shifted, 80); OPERATION(fraction, 81);

SIZE(ad_detail_derivative, 16); AT(ad_detail_derivative, scale, 0); AT(ad_detail_derivative, id, 8);

IS(AD_DIRECTION_UP, 1); IS(AD_DIRECTION_DOWN, -1);

AT(ad_external, size, 0); AT(ad_external, name, 8); AT(ad_external, reverse, 16);
AT(ad_external, forward, 24); AT(ad_external, destroy, 32); AT(ad_external, flags, 40);
AT(ad_external, slopes, 48);

SIZE(ad_gradient_report, 816); AT(ad_gradient_report, verdict, 0); AT(ad_gradient_report, index, 8);
AT(ad_gradient_report, derivative, 16); AT(ad_gradient_report, difference, 24);
AT(ad_gradient_report, error, 32); AT(ad_gradient_report, evaluations, 40);
AT(ad_gradient_report, message, 48);

SIZE(ad_index, 16); AT(ad_index, offset, 0); AT(ad_index, id, 8);

SIZE(ad_kernel, 8); AT(ad_kernel, id, 0);

SIZE(ad_loc, 32); AT(ad_loc, value, 0); AT(ad_loc, index, 24);

AT(ad_math, size, 0); AT(ad_math, select, 8); AT(ad_math, clamp, 16); AT(ad_math, less, 24);
AT(ad_math, less_equal, 32); AT(ad_math, greater, 40); AT(ad_math, greater_equal, 48);
AT(ad_math, equal, 56); AT(ad_math, not_equal, 64); AT(ad_math, logical_and, 72);
AT(ad_math, logical_or, 80); AT(ad_math, logical_not, 88); AT(ad_math, add, 96);
AT(ad_math, sub, 104); AT(ad_math, mul, 112); AT(ad_math, div, 120); AT(ad_math, neg, 128);
AT(ad_math, square, 136); AT(ad_math, abs, 144); AT(ad_math, fabs, 152); AT(ad_math, fma, 160);
AT(ad_math, max, 168); AT(ad_math, min, 176); AT(ad_math, fmax, 184); AT(ad_math, fmin, 192);
AT(ad_math, fdim, 200); AT(ad_math, sqrt, 208); AT(ad_math, cbrt, 216); AT(ad_math, hypot, 224);
AT(ad_math, pow, 232); AT(ad_math, exp, 240); AT(ad_math, exp2, 248); AT(ad_math, expm1, 256);
AT(ad_math, log, 264); AT(ad_math, log2, 272); AT(ad_math, log10, 280); AT(ad_math, log1p, 288);
AT(ad_math, sin, 296); AT(ad_math, cos, 304); AT(ad_math, tan, 312); AT(ad_math, asin, 320);
AT(ad_math, acos, 328); AT(ad_math, atan, 336); AT(ad_math, atan2, 344); AT(ad_math, sinh, 352);
AT(ad_math, cosh, 360); AT(ad_math, tanh, 368); AT(ad_math, asinh, 376); AT(ad_math, acosh, 384);
AT(ad_math, atanh, 392); AT(ad_math, erf, 400); AT(ad_math, erfc, 408); AT(ad_math, lgamma, 416);
AT(ad_math, tgamma, 424); AT(ad_math, floor, 432); AT(ad_math, ceil, 440); AT(ad_math, trunc, 448);
AT(ad_math, round, 456); AT(ad_math, rint, 464); AT(ad_math, nearbyint, 472);
AT(ad_math, logb, 480); AT(ad_math, fmod, 488); AT(ad_math, remainder, 496);
AT(ad_math, copysign, 504); AT(ad_math, nextafter, 512);

IS(AD_MEMORY_HOST, 0); IS(AD_MEMORY_DEVICE, 1);

AT(ad_origin, message, 0); AT(ad_origin, operation, 8); AT(ad_origin, label, 16);
AT(ad_origin, number, 24); AT(ad_origin, through, 32); AT(ad_origin, operand_count, 40);
AT(ad_origin, operands, 48); AT(ad_origin, rank, 112); AT(ad_origin, index, 120);
AT(ad_origin, step, 168);

IS(AD_PHASE_FIRST_RUN, 0); IS(AD_PHASE_REPLAY, 1); IS(AD_PHASE_REVERSE, 2);

AT(ad_point, index, 0); AT(ad_point, scratch, 48);

AT(ad_primitive, size, 0); AT(ad_primitive, name, 8); AT(ad_primitive, operand_count, 16);
AT(ad_primitive, value, 24); AT(ad_primitive, partials, 32); AT(ad_primitive, data, 40);
AT(ad_primitive, second_partials, 48);

AT(ad_profile_row, name, 0); AT(ad_profile_row, parent, 8); AT(ad_profile_row, calls, 16);
AT(ad_profile_row, replays, 24); AT(ad_profile_row, forward_time, 32);
AT(ad_profile_row, replay_time, 40); AT(ad_profile_row, back_time, 48);
AT(ad_profile_row, bytes, 56); AT(ad_profile_row, interpreted, 64);
AT(ad_profile_row, compiled, 72); AT(ad_profile_row, on_gpu, 80);
AT(ad_profile_row, pointwise, 88); AT(ad_profile_row, reason, 96);

AT(ad_progress, phase, 0); AT(ad_progress, step, 8); AT(ad_progress, steps, 16);
AT(ad_progress, checkpoints, 24); AT(ad_progress, bytes, 32);

SIZE(ad_real, 24); AT(ad_real, value, 0); AT(ad_real, scale, 8); AT(ad_real, id, 16);

AT(ad_reducer, size, 0); AT(ad_reducer, name, 8); AT(ad_reducer, width, 16);
AT(ad_reducer, identity, 24); AT(ad_reducer, join, 32); AT(ad_reducer, data, 40);
AT(ad_reducer, detail, 48); AT(ad_reducer, adjoint, 56);

IS(AD_LAW_NONE, 0); IS(AD_LAW_LEFT_IDENTITY, 1); IS(AD_LAW_RIGHT_IDENTITY, 2);
IS(AD_LAW_ASSOCIATIVITY, 3);

SIZE(ad_reducer_report, 368); AT(ad_reducer_report, law, 0); AT(ad_reducer_report, component, 4);
AT(ad_reducer_report, samples, 8); AT(ad_reducer_report, left, 32);
AT(ad_reducer_report, right, 40); AT(ad_reducer_report, message, 48);

SIZE(ad_reduction, 32); AT(ad_reduction, reducer, 0); AT(ad_reduction, result, 8);
AT(ad_reduction, index, 16); AT(ad_reduction, width, 24); AT(ad_reduction, located, 28);

SIZE(ad_shape, 104); AT(ad_shape, rank, 0); AT(ad_shape, memory, 4); AT(ad_shape, extents, 8);
AT(ad_shape, strides, 56);

IS(AD_OK, 0); IS(AD_ERROR_ARGUMENT, 1); IS(AD_ERROR_STALE, 2); IS(AD_ERROR_TAPE, 3);
IS(AD_ERROR_MODE, 4); IS(AD_ERROR_MEMORY, 5); IS(AD_ERROR_LIMIT, 6); IS(AD_ERROR_BUSY, 7);
IS(AD_ERROR_CALLBACK, 8); IS(AD_ERROR_UNSUPPORTED, 9); IS(AD_ERROR_RANGE, 10);
IS(AD_ERROR_SHAPE, 11); IS(AD_ERROR_NODE, 12); IS(AD_ERROR_EXECUTOR, 13); IS(AD_ERROR_CHANGED, 14);
IS(AD_ERROR_OVERFLOW, 15); IS(AD_ERROR_ESCAPED, 16); IS(AD_ERROR_MPI, 17); IS(AD_ERROR_CHECK, 18);
IS(AD_ERROR_SINGULAR, 19); IS(AD_ERROR_RESIDUAL, 20); IS(AD_ERROR_CONVERGENCE, 21);

AT(ad_step, tape, 0); AT(ad_step, number, 8); AT(ad_step, is_replay, 16); AT(ad_step, state, 24);
AT(ad_step, parameters, 32); AT(ad_step, cost, 40); AT(ad_step, done, 64);

AT(ad_evaluation, tape, 0); AT(ad_evaluation, n, 8); AT(ad_evaluation, x, 16);
AT(ad_evaluation, y, 24); AT(ad_evaluation, x_array, 32); AT(ad_evaluation, y_array, 40);
AT(ad_evaluation, parameters, 48);
AT(ad_implicit_function, size, 0); AT(ad_implicit_function, residual, 8);
AT(ad_implicit_function, map, 16); AT(ad_implicit_function, parameter_count, 24);
AT(ad_implicit_function, parameters, 32); AT(ad_implicit_function, solver, 40);
AT(ad_implicit_function, tolerance, 48); AT(ad_implicit_function, absolute_tolerance, 56);
SIZE(ad_matrix, 96); IS(AD_METHOD_DEFAULT, 0); IS(AD_METHOD_DIRECT, 1); IS(AD_METHOD_KRYLOV, 2);
AT(ad_solver, size, 0); AT(ad_solver, solve, 8); AT(ad_solver, data, 16); AT(ad_solver, retain, 24);
AT(ad_solver, destroy, 32); AT(ad_solver, method, 40); AT(ad_solver, tolerance, 48);
AT(ad_solver, max_iterations, 56); AT(ad_solver, flags, 64);
AT(ad_system, n, 0); AT(ad_system, transposed, 8); AT(ad_system, b, 16); AT(ad_system, x, 24);
AT(ad_system, numbers, 32); AT(ad_system, offsets, 40); AT(ad_system, columns, 48);
AT(ad_system, point, 56); AT(ad_system, detail, 64);

IS(AD_SPARSE_JACOBIAN, 0); IS(AD_SPARSE_HESSIAN, 1); IS(AD_SPARSE_LOWER_HESSIAN, 2);
SIZE(ad_pattern, 48); AT(ad_pattern, row_count, 0); AT(ad_pattern, column_count, 8);
AT(ad_pattern, entry_count, 16); AT(ad_pattern, offsets, 24); AT(ad_pattern, columns, 32);
AT(ad_pattern, colours, 40);

AT(ad_tape_options, size, 0); AT(ad_tape_options, threads, 8);
AT(ad_tape_options, check_borrowed, 12); AT(ad_tape_options, trace_origins, 13);
AT(ad_tape_options, executor, 16); AT(ad_tape_options, memory_limit, 24);
AT(ad_tape_options, device, 32); AT(ad_tape_options, stream, 40);

AT(ad_time_loop, size, 0); AT(ad_time_loop, step, 8); AT(ad_time_loop, budget, 16);
AT(ad_time_loop, state_count, 24); AT(ad_time_loop, state, 32);
AT(ad_time_loop, parameter_count, 40); AT(ad_time_loop, parameters, 48);
AT(ad_time_loop, progress, 56); AT(ad_time_loop, destroy, 64);

AT(ad_tape_options, require_tracing, 64);
SIZE(ad_points, 200); AT(ad_points, rank, 0); AT(ad_points, begin, 8); AT(ad_points, end, 104);
IS(AD_LOOP_TERMS, 0); IS(AD_LOOP_ACCUMULATORS, 1); IS(AD_LOOP_CARRIED, 2);
AT(ad_traced_loop, size, 0); AT(ad_traced_loop, file, 8); AT(ad_traced_loop, line, 16);
AT(ad_traced_loop, points, 24); AT(ad_traced_loop, body, 224); AT(ad_traced_loop, values, 232);
AT(ad_traced_loop, count, 236); AT(ad_traced_loop, reductions, 240);
AT(ad_traced_loop, carried, 248); AT(ad_traced_loop, unwinds, 256);
AT(ad_loop_report, file, 0); AT(ad_loop_report, line, 8); AT(ad_loop_report, calls, 16);
AT(ad_loop_report, traced, 24); AT(ad_loop_report, paths, 32); AT(ad_loop_report, reason, 40);
AT(ad_usage, label, 0); AT(ad_usage, statements, 8); AT(ad_usage, externals, 16);
AT(ad_usage, bytes, 24);

#ifdef HAS_MPI
SIZE(ad_detail_part, 144); AT(ad_detail_part, kind, 0); AT(ad_detail_part, count, 8);
AT(ad_detail_part, scalars, 16); AT(ad_detail_part, array, 24); AT(ad_detail_part, box, 32);
SIZE(ad_mpi_loc, 16); AT(ad_mpi_loc, rank, 0); AT(ad_mpi_loc, index, 8);
SIZE(ad_mpi_request, 8); AT(ad_mpi_request, id, 0);
IS(AD_DETAIL_PART_SCALARS, 0); IS(AD_DETAIL_PART_ARRAY, 1); IS(AD_DETAIL_PART_REGION, 2);
#endif
// clang-format on
