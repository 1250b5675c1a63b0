#ifndef ADFOLD_TESTS_STRESS_LIMITS_H
#define ADFOLD_TESTS_STRESS_LIMITS_H

#include <adfold/adfold.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  const char *name;
  int64_t most;
  const char *words; /* of the refusal */
  ad_status (*attempt)(ad_tape *tape, int64_t size);
} limit;

/* It ends with a null name. */
extern const limit limits[];

#ifdef __cplusplus
}
#endif

#endif
