! The array intrinsics, on the library's reducers. c/reductions.c and c/products.c take the arrays apart.
module adfold_reductions
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_int, c_int64_t, c_null_char, c_ptr
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use adfold_scalar, only: ad_real, ad_reducer, AD_SUM, AD_PROD, AD_MAX, AD_MIN, AD_LOGSUMEXP, AD_NORM2, &
    address_of, number_of
  implicit none
  private
  public :: dot_product, matmul, ad_scan_inclusive, ad_scan_exclusive

  !@ each INTRINSIC in array_intrinsics
  public :: INTRINSIC
  interface INTRINSIC
    procedure INTRINSIC_whole_default, INTRINSIC_along_1_default, INTRINSIC_whole_byte, INTRINSIC_along_1_byte
    !@ each RANK in ranks
    procedure INTRINSIC_along_RANK_default, INTRINSIC_along_RANK_byte
    !@ end
  end interface INTRINSIC
  !@ end

  interface dot_product
    !@ each KIND1 TYPE1 KIND2 in usual_pairs
    procedure dot_KIND1_KIND2
    !@ end
  end interface dot_product

  interface matmul
    !@ each KIND1 TYPE1 KIND2 in usual_pairs
    procedure matrices_KIND1_KIND2, matrix_vector_KIND1_KIND2, vector_matrix_KIND1_KIND2
    !@ end
  end interface matmul

  interface
    pure subroutine c_reduce(name, reducer, array, dim, mask, results) bind(c, name="ad_fortran_reduce")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: reducer
      type(ad_real), intent(in) :: array(..)
      integer(c_int), intent(in), optional :: dim
      type(*), intent(in), optional :: mask(..)
      type(ad_real), intent(inout) :: results(*)
    end subroutine c_reduce

    pure subroutine c_locate(name, reducer, array, dim, mask, back, places) bind(c, name="ad_fortran_locate")
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: reducer
      type(ad_real), intent(in) :: array(..)
      integer(c_int), intent(in), optional :: dim
      type(*), intent(in), optional :: mask(..)
      logical(c_bool), value :: back
      integer(c_int), intent(out) :: places(*)
    end subroutine c_locate

    pure subroutine c_multiply(name, left, right, products) bind(c, name="ad_fortran_multiply")
      import
      character(kind=c_char), intent(in) :: name(*)
      type(*), intent(in) :: left(..), right(..)
      type(ad_real), intent(inout) :: products(*)
    end subroutine c_multiply

    ! The results carry the status that C returns.
    !@ each SCAN in scans
    pure subroutine c_SCAN(reducer, count, x, results) bind(c, name="ad_scan_SCAN")
      import
      type(c_ptr), value :: reducer
      integer(c_int64_t), value :: count
      type(ad_real), intent(in) :: x(count)
      type(ad_real), intent(inout) :: results(count)
    end subroutine c_SCAN
    !@ end
  end interface

contains

  pure type(ad_real) function reduced(name, reducer, array, dim, mask)
    character(*), intent(in) :: name
    type(ad_reducer), intent(in) :: reducer
    type(ad_real), intent(in) :: array(..)
    integer, intent(in), optional :: dim
    type(*), intent(in), optional :: mask(..)
    type(ad_real) :: results(1)
    call c_reduce(name, number_of(reducer), array, dim, mask, results)
    reduced = results(1)
  end function reduced

  pure subroutine reduce(name, reducer, array, dim, mask, results)
    character(*), intent(in) :: name
    type(ad_reducer), intent(in) :: reducer
    type(ad_real), intent(in) :: array(..)
    integer, intent(in) :: dim
    type(*), intent(in), optional :: mask(..)
    type(ad_real), intent(inout) :: results(*)
    call c_reduce(name, number_of(reducer), array, dim, mask, results)
  end subroutine reduce

  pure subroutine locate(name, reducer, array, dim, mask, back, places)
    character(*), intent(in) :: name
    type(ad_reducer), intent(in) :: reducer
    type(ad_real), intent(in) :: array(..)
    integer, intent(in), optional :: dim
    type(*), intent(in), optional :: mask(..)
    logical, intent(in), optional :: back
    integer, intent(out) :: places(*)
    logical(c_bool) :: backwards
    backwards = .false.
    if (present(back)) backwards = logical(back, c_bool)
    call c_locate(name, number_of(reducer), array, dim, mask, backwards, places)
  end subroutine locate

  ! The extents other than that of `dim` come first. If it is out of range, the last is left out.
  pure function extents_without(array, dim) result(kept)
    type(ad_real), intent(in) :: array(..)
    integer, intent(in) :: dim
    integer(int64) :: kept(7)
    integer :: d
    kept = 0
    do d = 1, rank(array) - 1
      kept(d) = size(array, merge(d + 1, d, dim >= 1 .and. d >= dim), int64)
    end do
  end function extents_without

  ! Of the two kinds of mask, only the default one may be left out. `kind` is accepted, and not used.
  !@ each KIND1 TYPE1 OPTIONAL in mask_types
  !@ each INTRINSIC REDUCER in reductions
  pure type(ad_real) function INTRINSIC_whole_KIND1(array, mask) result(z)
    type(ad_real), intent(in) :: array(..)
    type(TYPE1), intent(in), OPTIONAL :: mask(..)
    z = reduced("INTRINSIC"//c_null_char, REDUCER, array, mask=mask)
  end function INTRINSIC_whole_KIND1

  pure type(ad_real) function INTRINSIC_along_1_KIND1(array, dim, mask) result(z)
    type(ad_real), intent(in) :: array(:)
    integer, intent(in) :: dim
    type(TYPE1), intent(in), OPTIONAL :: mask(..)
    z = reduced("INTRINSIC"//c_null_char, REDUCER, array, dim, mask)
  end function INTRINSIC_along_1_KIND1

  !@ each RANK ARRAY_SHAPE RESULT_SHAPE KEPT_EXTENTS in ranks
  pure function INTRINSIC_along_RANK_KIND1(array, dim, mask) result(z)
    type(ad_real), intent(in) :: array(ARRAY_SHAPE)
    integer, intent(in) :: dim
    type(TYPE1), intent(in), OPTIONAL :: mask(..)
    type(ad_real), allocatable :: z(RESULT_SHAPE)
    integer(int64) :: kept(7)
    kept = extents_without(array, dim)
    allocate (z(KEPT_EXTENTS))
    call reduce("INTRINSIC"//c_null_char, REDUCER, array, dim, mask, z)
  end function INTRINSIC_along_RANK_KIND1

  !@ end
  !@ end
  !@ each INTRINSIC REDUCER in locations
  pure function INTRINSIC_whole_KIND1(array, mask, kind, back) result(places)
    type(ad_real), intent(in) :: array(..)
    type(TYPE1), intent(in), OPTIONAL :: mask(..)
    integer, intent(in), optional :: kind
    logical, intent(in), optional :: back
    integer, allocatable :: places(:)
    allocate (places(rank(array)))
    call locate("INTRINSIC"//c_null_char, REDUCER, array, mask=mask, back=back, places=places)
  end function INTRINSIC_whole_KIND1

  pure integer function INTRINSIC_along_1_KIND1(array, dim, mask, kind, back) result(place)
    type(ad_real), intent(in) :: array(:)
    integer, intent(in) :: dim
    type(TYPE1), intent(in), OPTIONAL :: mask(..)
    integer, intent(in), optional :: kind
    logical, intent(in), optional :: back
    integer :: places(1)
    call locate("INTRINSIC"//c_null_char, REDUCER, array, dim, mask, back, places)
    place = places(1)
  end function INTRINSIC_along_1_KIND1

  !@ each RANK ARRAY_SHAPE RESULT_SHAPE KEPT_EXTENTS in ranks
  pure function INTRINSIC_along_RANK_KIND1(array, dim, mask, kind, back) result(places)
    type(ad_real), intent(in) :: array(ARRAY_SHAPE)
    integer, intent(in) :: dim
    type(TYPE1), intent(in), OPTIONAL :: mask(..)
    integer, intent(in), optional :: kind
    logical, intent(in), optional :: back
    integer, allocatable :: places(RESULT_SHAPE)
    integer(int64) :: kept(7)
    kept = extents_without(array, dim)
    allocate (places(KEPT_EXTENTS))
    call locate("INTRINSIC"//c_null_char, REDUCER, array, dim, mask, back, places)
  end function INTRINSIC_along_RANK_KIND1

  !@ end
  !@ end
  !@ end
  pure subroutine multiply(name, left, right, products)
    character(*), intent(in) :: name
    type(*), intent(in) :: left(..), right(..)
    type(ad_real), intent(inout) :: products(*)
    call c_multiply(name, left, right, products)
  end subroutine multiply

  !@ each KIND1 TYPE1 KIND2 TYPE2 in usual_pairs
  pure type(ad_real) function dot_KIND1_KIND2(vector_a, vector_b) result(z)
    type(TYPE1), intent(in) :: vector_a(:)
    type(TYPE2), intent(in) :: vector_b(:)
    type(ad_real) :: products(1)
    call multiply("dot_product"//c_null_char, vector_a, vector_b, products)
    z = products(1)
  end function dot_KIND1_KIND2

  pure function matrices_KIND1_KIND2(matrix_a, matrix_b) result(z)
    type(TYPE1), intent(in) :: matrix_a(:, :)
    type(TYPE2), intent(in) :: matrix_b(:, :)
    type(ad_real), allocatable :: z(:, :)
    allocate (z(size(matrix_a, 1), size(matrix_b, 2)))
    call multiply("matmul"//c_null_char, matrix_a, matrix_b, z)
  end function matrices_KIND1_KIND2

  pure function matrix_vector_KIND1_KIND2(matrix_a, matrix_b) result(z)
    type(TYPE1), intent(in) :: matrix_a(:, :)
    type(TYPE2), intent(in) :: matrix_b(:)
    type(ad_real), allocatable :: z(:)
    allocate (z(size(matrix_a, 1)))
    call multiply("matmul"//c_null_char, matrix_a, matrix_b, z)
  end function matrix_vector_KIND1_KIND2

  pure function vector_matrix_KIND1_KIND2(matrix_a, matrix_b) result(z)
    type(TYPE1), intent(in) :: matrix_a(:)
    type(TYPE2), intent(in) :: matrix_b(:, :)
    type(ad_real), allocatable :: z(:)
    allocate (z(size(matrix_b, 2)))
    call multiply("matmul"//c_null_char, matrix_a, matrix_b, z)
  end function vector_matrix_KIND1_KIND2

  !@ end
  !@ each SCAN in scans
  pure function ad_scan_SCAN(reducer, x) result(z)
    type(ad_reducer), intent(in) :: reducer
    type(ad_real), intent(in) :: x(:)
    type(ad_real), allocatable :: z(:)
    allocate (z(size(x)))
    if (size(x) > 0) call c_SCAN(address_of(reducer), size(x, kind=c_int64_t), x, z)
  end function ad_scan_SCAN

  !@ end
end module adfold_reductions
