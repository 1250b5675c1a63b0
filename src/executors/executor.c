/* Keeps the cause of an executor's failure. */
#include "executors/executor.h"

#include <stdarg.h>

ad_status adf_engine_fail(adf_engine *engine, ad_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(engine->failure, sizeof engine->failure, format, arguments);
  va_end(arguments);
  return status;
}
