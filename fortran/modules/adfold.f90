! The module that users see. docs/fortran.md is its manual.
module adfold
  use adfold_scalar
  use adfold_operations
  use adfold_several
  use adfold_combiners
  use adfold_numeric
  use adfold_reductions
  use adfold_tapes
  use adfold_drivers
  use adfold_arrays
  use adfold_indices
  use adfold_kernels
  use adfold_checkpoints
  implicit none
  public

  ! What those modules share only with each other.
  private :: address_of, failed_real, lift, number_of, text_at, bytes_in, refusal
  private :: array_from, array_with, c_array, handle_of, lower_bounds_of, MAX_RANK, tape_of
  private :: c_index, handle_of_index, index_list, ranges_of, subscripts
end module adfold
