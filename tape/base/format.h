/* snprintf for messages that hold numbers, which have a decimal point in any locale. */
#ifndef ADFOLD_TAPE_BASE_FORMAT_H
#define ADFOLD_TAPE_BASE_FORMAT_H

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 3, 0))) static inline void adf_vformat(char *text, size_t size,
                                                                     const char *format,
                                                                     va_list arguments) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), own = uselocale(plain);
  vsnprintf(text, size, format, arguments);
  uselocale(own);
  if (plain) freelocale(plain);
}

__attribute__((format(printf, 3, 4))) static inline void adf_format(char *text, size_t size,
                                                                    const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  adf_vformat(text, size, format, arguments);
  va_end(arguments);
}

#endif
