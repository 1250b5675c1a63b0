#include "pictures.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

extern char **environ;

static bool write_table(const model *m, const double *before, const double *after) {
  FILE *table = fopen("shallow_water.txt", "w");
  if (!table) return false;
  fputs("# x and y in km; then before, and after: depth, highest water, sensitivity per km^2\n",
        table);
  int64_t cells = m->rows * m->columns;
  double km = m->spacing / 1000;
  const double *surveys[] = {before, after};
  for (int64_t i = 0; i < m->rows; i++) {
    for (int64_t j = 0; j < m->columns; j++) {
      fprintf(table, "%.9g %.9g", ((double)j + 0.5) * km, ((double)i + 0.5) * km);
      for (int s = 0; s < 2; s++) {
        const double *cell = surveys[s] + i * m->columns + j;
        fprintf(table, " %g %g %g", cell[MAP_DEPTH * cells], cell[MAP_HIGHEST * cells],
                cell[MAP_SENSITIVITY * cells] / (km * km));
      }
      fputc('\n', table);
    }
    fputc('\n', table);
  }
  bool written = !ferror(table);
  return fclose(table) == 0 && written;
}

const char *draw_pictures(const model *m, const double *before, const double *after) {
  if (!write_table(m, before, after)) return strerror(errno);
  char *command[] = {GNUPLOT, PICTURES_SCRIPT, NULL};
  pid_t child;
  int status;
  if (posix_spawn(&child, command[0], NULL, NULL, command, environ) != 0 ||
      waitpid(child, &status, 0) < 0 || status != 0)
    return GNUPLOT " failed";
  return NULL;
}
