/* See tracing.h. */
#include "tape/tracing.h"

__thread const adf_tracing_hooks *adf_tracing __attribute__((tls_model("initial-exec")));
