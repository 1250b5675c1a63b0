/* Hands taped values to a library with its own copy of adfold, and prints what the sweep says. */
#include <adfold/adfold.h>
#include <stdio.h>

ad_real product(ad_real x, ad_real y);

int main(void) {
  ad_tape *tape = ad_tape_create(NULL);
  ad_real result = product(ad_input(tape, 3), ad_input(tape, 5));
  ad_status status = ad_backward(tape, result);
  printf("%g %s: %s\n", ad_value(result), ad_status_name(status), ad_tape_message(tape));
  ad_tape_destroy(tape);
}
