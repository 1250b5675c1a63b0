/* Text that is written to memory as to a file. open_memstream will not do: if it cannot grow, it
 * drops characters and reports nothing, and what is left of a kernel might still compile. */
#ifndef ADFOLD_EXECUTORS_TEXT_H
#define ADFOLD_EXECUTORS_TEXT_H

#include <stdio.h>

typedef struct adf_text_file {
  FILE *file;
  char *bytes;
  size_t size, room;
} adf_text_file;

/* Returns the text's file, or null. The struct must stay where it is until it is closed. */
FILE *adf_text_file_open(adf_text_file *text);

/* All that was written, which the caller frees. Null if any of it was lost. */
char *adf_text_file_close(adf_text_file *text);

#endif
