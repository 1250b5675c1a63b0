/* Runs the compiler, with no shell, in a folder of its own. The result enters the cache by a
 * rename, so that two processes can fill it at once. */
#include "executors/jit/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "executors/cache.h"
#include "executors/text.h"

enum { MOST_ARGUMENTS = 32, LONGEST_NAME = 16 };

typedef struct {
  adf_engine *engine;
  const char *text, *key;
  const char *const *flags;
  char folder[PATH_MAX];
  char source[PATH_MAX + LONGEST_NAME], library[PATH_MAX + LONGEST_NAME],
      log[PATH_MAX + LONGEST_NAME];
} build;

const char *adf_compiler(void) {
  const char *compiler = secure_getenv("ADFOLD_CC");
  return compiler && *compiler ? compiler : "cc";
}

/* The paths are absolute, so that the compiler cannot take one for an option. */
static bool make_folder(build *b, const char *parent) {
  char *absolute = adf_loadable_folder(parent);
  if (!absolute) return false;
  int length = snprintf(b->folder, sizeof b->folder, "%s/adfold-XXXXXX", absolute);
  free(absolute);
  errno = ENAMETOOLONG;
  if (length >= PATH_MAX || !mkdtemp(b->folder)) return false;
  snprintf(b->source, sizeof b->source, "%s/kernel.c", b->folder);
  snprintf(b->library, sizeof b->library, "%s/kernel.so", b->folder);
  snprintf(b->log, sizeof b->log, "%s/log", b->folder);
  return true;
}

static ad_status report_log(const build *b) {
  char line[PATH_MAX + 256];
  const char *cause = "it made no library, and gave no message";
  FILE *log = fopen(b->log, "re");
  while (log && !strstr(cause, "error") && fgets(line, sizeof line, log)) {
    line[strcspn(line, "\n")] = '\0';
    cause = strncmp(line, b->folder, strlen(b->folder)) == 0 ? line + strlen(b->folder) : line;
  }
  if (log) fclose(log);
  return adf_engine_fail(b->engine, AD_ERROR_EXECUTOR,
                         "the jit executor's compiler \"%s\" failed (%.140s); name gcc or clang in "
                         "ADFOLD_CC, or use the simd executor",
                         adf_compiler(), cause);
}

static int spawn(const build *b, pid_t *child) {
  const char *arguments[MOST_ARGUMENTS] = {adf_compiler(), b->source, "-o", b->library};
  int count = 4;
  for (const char *const *flag = b->flags; *flag; flag++) arguments[count++] = *flag;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, b->log, O_WRONLY | O_CREAT,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  int error = posix_spawnp(child, arguments[0], &actions, NULL, (char *const *)arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

static ad_status compile(const build *b) {
  FILE *file = fopen(b->source, "we");
  bool written = file && fputs(b->text, file) >= 0;
  if (!file || fclose(file) != 0 || !written)
    return adf_engine_fail(b->engine, AD_ERROR_EXECUTOR, "the jit executor cannot write %s: %s",
                           b->source, strerror(errno));
  pid_t child;
  int error = spawn(b, &child), outcome = 0;
  if (error != 0)
    return adf_engine_fail(
        b->engine, AD_ERROR_EXECUTOR,
        "the jit executor cannot run the C compiler \"%s\" (%s); install one, name "
        "its program in ADFOLD_CC, or use the simd executor",
        adf_compiler(), strerror(error));
  /* If the program ignores SIGCHLD there is no outcome, so the library's presence decides too. */
  while (waitpid(child, &outcome, 0) < 0 && errno == EINTR) continue;
  return outcome == 0 && access(b->library, R_OK) == 0 ? AD_OK : report_log(b);
}

/* Builds in a new folder under `parent`. The library is kept at `path`, unless that is null. */
static ad_status build_under(build *b, const char *parent, const char *path, void **library) {
  if (!make_folder(b, parent))
    return adf_engine_fail(b->engine, AD_ERROR_EXECUTOR,
                           "the jit executor has no usable cache, and cannot build in %.120s (%s); "
                           "set ADFOLD_CACHE to a folder that only you can write to",
                           parent, strerror(errno));
  ad_status status = compile(b);
  bool keeps = status == AD_OK && path && adf_cache_seal(b->library, b->key);
  if (status == AD_OK) *library = dlopen(b->library, RTLD_NOW | RTLD_LOCAL);
  if (status == AD_OK && !*library)
    status = adf_engine_fail(b->engine, AD_ERROR_EXECUTOR,
                             "the jit executor cannot load what it compiled: %s", dlerror());
  if (status != AD_OK || !keeps || rename(b->library, path) != 0) unlink(b->library);
  unlink(b->source);
  unlink(b->log);
  rmdir(b->folder);
  return status;
}

/* A cache may be read-only, full or mounted without execution, so any failure there is retried. */
static ad_status build_and_load(build *b, const char *cache, const char *path, void **library) {
  if (path && build_under(b, cache, path, library) == AD_OK) return AD_OK;
  b->engine->failure[0] = '\0';
  const char *temporary = secure_getenv("TMPDIR");
  return build_under(b, temporary && *temporary ? temporary : P_tmpdir, NULL, library);
}

static char *key_of(const char *source, const char *const *flags) {
  adf_text_file key;
  if (!adf_text_file_open(&key)) return NULL;
  fputs(adf_compiler(), key.file);
  while (*flags) fprintf(key.file, "\n%s", *flags++);
  fprintf(key.file, "\n%s", source);
  return adf_text_file_close(&key);
}

ad_status adf_load_library(adf_engine *engine, const char *source, const char *const *flags,
                           void **library) {
  char *key = key_of(source, flags), *cache = adf_cache_folder();
  char *path = key && cache ? adf_cache_path(cache, key, "so") : NULL;
  *library = path && adf_cache_holds(path, key) ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
  build *b = key && !*library ? calloc(1, sizeof *b) : NULL;
  ad_status status = *library ? AD_OK : AD_ERROR_MEMORY;
  if (b) {
    b->engine = engine;
    b->text = source;
    b->key = key;
    b->flags = flags;
    status = build_and_load(b, cache, path, library);
  }
  free(b);
  free(key);
  free(cache);
  free(path);
  return status;
}
