/* The list of forms. */
#include <string.h>

#include "form.h"

extern const form scalar_form;
extern const form cxx_form;
extern const form fortran_form;
extern const form loop_form;
extern const form kernel_form;
extern const form traced_form;

const form *const forms[] = {
    &scalar_form,
#ifdef BENCH_CXX
    &cxx_form,
#endif
#ifdef BENCH_FORTRAN
    &fortran_form,
#endif
    &loop_form,    &kernel_form,
#ifdef BENCH_CXX
    &traced_form,
#endif
    NULL,
};

const form_entry *form_find(const form *f, const char *workload) {
  for (const form_entry *entry = f->entries; entry->workload; entry++)
    if (!strcmp(entry->workload, workload)) return entry;
  return NULL;
}
