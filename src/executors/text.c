/* See text.h. */
#include "executors/text.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static ssize_t append(void *data, const char *bytes, size_t count) {
  adf_text_file *text = data;
  if (count > text->room - text->size) {
    size_t room = 2 * (text->size + count);
    char *larger = realloc(text->bytes, room);
    if (!larger) return 0;
    text->bytes = larger;
    text->room = room;
  }
  memcpy(text->bytes + text->size, bytes, count);
  text->size += count;
  return (ssize_t)count;
}

FILE *adf_text_file_open(adf_text_file *text) {
  *text = (adf_text_file){.file = fopencookie(text, "w", (cookie_io_functions_t){.write = append})};
  return text->file;
}

char *adf_text_file_close(adf_text_file *text) {
  bool whole = fputc('\0', text->file) != EOF && !ferror(text->file);
  if (fclose(text->file) == 0 && whole) return text->bytes;
  free(text->bytes);
  return NULL;
}
