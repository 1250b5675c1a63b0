# The tables over which the templates repeat their lines. A row's columns are separated by bars.

# The operations, by their number of operands, from the one list of intrinsics.
execute_process(COMMAND ${C_COMPILER} -E -P -I${INCLUDE} ${CMAKE_CURRENT_LIST_DIR}/operations.h
                OUTPUT_VARIABLE listed COMMAND_ERROR_IS_FATAL ANY)
foreach(operands 1 2 3)
  string(REGEX MATCHALL "listed_operation\\([a-z0-9_]+, ${operands}\\)" names "${listed}")
  list(TRANSFORM names REPLACE ".*\\((.*),.*" "\\1" OUTPUT_VARIABLE operations_of_${operands})
endforeach()

# Each operation has the name that it has in C, but Fortran cannot tell ad_max from the reducer
# AD_MAX. Those that Fortran has a name or an operator for get that too.
foreach(operands 1 2 3)
  list(TRANSFORM operations_of_${operands} REPLACE ".+" "ad_\\0|\\0"
       OUTPUT_VARIABLE generics_of_${operands})
endforeach()
list(REMOVE_ITEM generics_of_2 ad_max|max ad_min|min)
foreach(name abs sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf
             erfc)
  list(APPEND generics_of_1 ${name}|${name})
endforeach()
list(APPEND generics_of_1 "operator(-)|neg" aint|trunc anint|round gamma|tgamma log_gamma|lgamma
     erfc_scaled|erfcx bessel_j0|j0 bessel_j1|j1 bessel_y0|y0 bessel_y1|y1)
list(APPEND generics_of_2 "operator(+)|add" "operator(-)|sub" "operator(*)|mul" "operator(/)|div"
     "operator(**)|power" "operator(.max.)|max" "operator(.min.)|min"
     atan2|atan2 atan|atan2 hypot|hypot sign|copysign mod|fmod modulo|modulo dim|fdim)

# Older programs use the names that say the operands' type.
foreach(name abs sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh)
  list(APPEND generics_of_1 d${name}|${name})
endforeach()
set(extreme_names max|max min|min dmax1|max dmin1|min amax1|max amin1|min)
list(APPEND generics_of_1 alog|log alog10|log10 dint|trunc dnint|round)
list(APPEND generics_of_2 ${extreme_names} datan2|atan2 dsign|copysign dmod|fmod amod|fmod)

list(APPEND operations_of_2 power modulo) # c/operations.c makes these of the others

set(generic_names ${generics_of_1} ${generics_of_2})
list(TRANSFORM generic_names REPLACE "\\|.*" "")
list(REMOVE_DUPLICATES generic_names)

set(comparisons "<|less" "<=|less_equal" ">|greater" ">=|greater_equal" "==|equal" "/=|not_equal")

# The constants of an enumeration in a public header, with their values.
function(read_enumeration header prefix table)
  file(STRINGS ${INCLUDE}/adfold/${header} lines REGEX "^  ${prefix}")
  string(REGEX MATCHALL "(^|;)  ${prefix}[A-Z_]*" names "${lines}")
  foreach(name ${names})
    list(LENGTH rows value)
    string(STRIP ${name} name)
    list(APPEND rows ${name}|${value})
  endforeach()
  set(${table} ${rows} PARENT_SCOPE)
endfunction()
read_enumeration(status.h AD_ statuses)
read_enumeration(check.h AD_CHECK_ verdicts)

# Types, each with a name for its procedures. c/operations.c has the same plain types.
set(active "ad|ad_real")
set(usual_types "real64|real(real64)" "real32|real(real32)" "int32|integer(int32)")
set(plain_types ${usual_types} "int64|integer(int64)" "int16|integer(int16)" "int8|integer(int8)")
set(usual_or_active ${active} ${usual_types})

# Appends to a table every list of so many types, each active or one of ARGN, with at least one active.
function(add_mixes table operands)
  set(rows ${active} ${ARGN})
  foreach(operand RANGE 2 ${operands})
    set(shorter ${rows})
    set(rows)
    foreach(type ${active} ${ARGN})
      list(TRANSFORM shorter APPEND "|${type}" OUTPUT_VARIABLE longer)
      list(APPEND rows ${longer})
    endforeach()
  endforeach()
  list(FILTER rows INCLUDE REGEX ad_real)
  list(APPEND ${table} ${rows})
  list(REMOVE_DUPLICATES ${table})
  set(${table} ${${table}} PARENT_SCOPE)
endfunction()
add_mixes(pairs 2 ${plain_types})
add_mixes(usual_pairs 2 ${usual_types})
add_mixes(triples 3 ${usual_types})
foreach(type ${usual_types})
  add_mixes(quadruples 4 ${type})
endforeach()

set(steps int nint floor ceiling)
set(roundings aint anint)
# Only one kind of mask can be optional, so the other gets an attribute that changes nothing.
set(mask_types "default|logical|optional" "byte|logical(c_bool)|target")
set(inquiries epsilon huge tiny)
set(combiners ad_combine_sum|ad_add ad_combine_product|ad_mul ad_combine_max|max ad_combine_min|min)
set(openmp_reductions +|ad_combine_sum|0 -|ad_combine_sum|0 *|ad_combine_product|1
    .max.|ad_combine_max|-infinity .min.|ad_combine_min|infinity)
set(extremes max|AD_MAX min|AD_MIN)
set(reductions sum|AD_SUM product|AD_PROD maxval|AD_MAX minval|AD_MIN norm2|AD_NORM2
    ad_log_sum_exp|AD_LOGSUMEXP)
set(locations maxloc|AD_MAX minloc|AD_MIN)
set(array_intrinsics ${reductions} ${locations})
set(scans inclusive exclusive)

# A rank, an array of that rank, and one of the rank below with the extents `kept`.
set(ranks)
set(lower ":")
set(extents "kept(1)")
foreach(rank RANGE 2 7)
  list(APPEND ranks "${rank}|${lower}, :|${lower}|${extents}")
  string(APPEND lower ", :")
  string(APPEND extents ", kept(${rank})")
endforeach()

# To extend iand and its kin would take their OpenMP reductions from plain integers.
set(index_operations "operator(+)|add" "operator(-)|sub" "operator(*)|mul" "operator(/)|quotient"
    mod|remainder max|max min|min ad_index_and|and ad_index_or|or ad_index_xor|xor
    ad_index_shift_left|shift_left ad_index_shift_right|shift_right)
set(index_pairs "index|ad_index|index|ad_index")
set(index_integers "int32|integer(int32)" "int64|integer(int64)")
foreach(type ${index_integers})
  list(APPEND index_pairs "index|ad_index|${type}" "${type}|index|ad_index")
endforeach()

set(places 1 2 3 4 5 6)
set(mpi_buffers "scalars|ad_real" "buffer|ad_mpi_buffer")

# Calls that differ only in their names.
set(tape_actions destroy reset)
set(tape_sizes bytes peak_bytes)
set(jacobian_products jacobian_vector vector_jacobian)
set(array_copies copy detach)
set(array_sources ${index_integers} pack|ad_real)
set(array_parts "values|real(real64)|.false." "tangents|real(real64)|.true." "unpack|ad_real|.false.")
set(index_roundings floor trunc)
set(stores store store_with store_if)
set(tape_texts executor explanation)
set(mpi_sweeps backward backward_sum)
set(mpi_calls_of_1 fold_buffer broadcast send isend recv irecv)
set(mpi_calls_of_2 allreduce reduce gather scatter sendrecv)
