! What a test calls. A failure names the expectation by its place in the test, counted from 1.
module harness
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_double, c_funloc, c_funptr, c_int, c_null_char
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use adfold, only: ad_adjoint, ad_backward, AD_OK, ad_real, ad_tape, ad_tape_message
  implicit none
  private
  public :: dp, test, expect, expect_text, expect_gradient, expect_failure

  interface expect
    procedure expect_truth, expect_number, expect_numbers, expect_matrix, expect_integer, expect_integers
  end interface expect

  abstract interface
    subroutine test_body() bind(c)
    end subroutine test_body
  end interface

  interface
    subroutine c_add(suite, name, body) bind(c, name="add_fortran_test")
      import
      character(kind=c_char), intent(in) :: suite(*), name(*)
      type(c_funptr), value :: body
    end subroutine c_add

    subroutine c_numbers(count, actual, expected_count, expected) bind(c, name="expect_fortran_numbers")
      import
      integer(c_int), value :: count, expected_count
      real(c_double), intent(in) :: actual(count), expected(expected_count)
    end subroutine c_numbers

    subroutine c_truth(holds, detail) bind(c, name="expect_fortran_truth")
      import
      logical(c_bool), value :: holds
      character(kind=c_char), intent(in) :: detail(*)
    end subroutine c_truth
  end interface

contains

  subroutine test(suite, name, body)
    character(*), intent(in) :: suite, name
    procedure(test_body) :: body
    call c_add(suite//c_null_char, name//c_null_char, c_funloc(body))
  end subroutine test

  subroutine expect_truth(holds)
    logical, intent(in) :: holds
    call c_truth(logical(holds, c_bool), c_null_char)
  end subroutine expect_truth

  subroutine expect_text(text, part)
    character(*), intent(in) :: text, part
    call c_truth(logical(index(text, part) > 0, c_bool), text//c_null_char)
  end subroutine expect_text

  subroutine expect_numbers(actual, expected)
    real(dp), intent(in) :: actual(:), expected(:)
    call c_numbers(size(actual), actual, size(expected), expected)
  end subroutine expect_numbers

  subroutine expect_number(actual, expected)
    real(dp), intent(in) :: actual, expected
    call expect_numbers([actual], [expected])
  end subroutine expect_number

  subroutine expect_matrix(actual, expected)
    real(dp), intent(in) :: actual(:, :), expected(:, :)
    call expect_numbers([real(shape(actual), dp), actual], [real(shape(expected), dp), expected])
  end subroutine expect_matrix

  subroutine expect_integer(actual, expected)
    integer, intent(in) :: actual, expected
    call expect_integers([actual], [expected])
  end subroutine expect_integer

  subroutine expect_integers(actual, expected)
    integer, intent(in) :: actual(:), expected(:)
    call expect_numbers(real(actual, dp), real(expected, dp))
  end subroutine expect_integers

  ! A failed sweep gives NaNs, which equal nothing.
  subroutine expect_gradient(tape, y, x, expected)
    type(ad_tape), intent(in) :: tape
    type(ad_real), intent(in) :: y, x(:)
    real(dp), intent(in) :: expected(:)
    if (ad_backward(tape, y) /= AD_OK) print "(a)", ad_tape_message(tape)
    call expect_numbers(ad_adjoint(tape, x), expected)
  end subroutine expect_gradient

  ! Two expectations: the sweep's status, and a part of its message.
  subroutine expect_failure(tape, y, status, part)
    type(ad_tape), intent(in) :: tape
    type(ad_real), intent(in) :: y
    integer, intent(in) :: status
    character(*), intent(in) :: part
    call expect_integer(ad_backward(tape, y), status)
    call expect_text(ad_tape_message(tape), part)
  end subroutine expect_failure

end module harness
