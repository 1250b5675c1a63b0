/* A plugin that uses the library, for a program that does not. */
#include <stdio.h>

#include "stress/forms/forms.h"

bool all_forms_are_right(void);

bool all_forms_are_right(void) {
  ad_tape *tape = ad_tape_create(&(ad_tape_options){.size = sizeof(ad_tape_options), .threads = 2});
  bool right = true;
  for (int list = 0; list < 2; list++) {
    for (const form *how = list ? kernel_forms : scalar_forms; how->name; how++) {
      job *j = job_create(how, SUM, REVERSE, 400);
      outcome got = job_run(j, tape);
      if (got.status != AD_OK || got.fault) right = !printf("%s is wrong\n", how->name);
      ad_tape_reset(tape);
      job_destroy(j);
    }
  }
  ad_tape_destroy(tape);
  return right;
}
