/* Runs the compiler, with no shell, in a folder of its own. The result enters the cache by a
 * rename, so that no process ever sees a part of it. */
#include "executors/jit/compiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "executors/text.h"

enum { MOST_ARGUMENTS = 32, LONGEST_NAME = 16 };

/* The compiler must change no bit of a result, so it may not fuse products or rewrite calls. */
static const char *const common_flags[] = {"-std=c11",
                                           "-O2",
                                           "-pipe",
                                           "-shared",
                                           "-fPIC",
                                           "-fopenmp-simd",
                                           "-fno-tree-ter",
                                           "-fno-fast-math",
                                           "-ffp-contract=off",
                                           "-fno-builtin-pow",
                                           "-fno-builtin-sin",
                                           "-fno-builtin-cos",
                                           "-fno-math-errno",
                                           "-fno-trapping-math",
                                           "-lm",
                                           NULL};

typedef struct {
  char text[PATH_MAX + LONGEST_NAME];
} path_name;

static const char *in_folder(const adf_build *build, const char *name, path_name *path) {
  snprintf(path->text, sizeof path->text, "%s/%s", build->folder, name);
  return path->text;
}

__attribute__((format(printf, 2, 3))) static bool fail(adf_build *build, const char *format, ...) {
  build->lacked_memory = errno == ENOMEM;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(build->failure, sizeof build->failure, format, arguments);
  va_end(arguments);
  return false;
}

const char *adf_compiler(void) {
  const char *compiler = secure_getenv("ADFOLD_CC");
  return compiler && *compiler ? compiler : "cc";
}

bool adf_compiler_exists(void) {
  const char *compiler = adf_compiler(), *folders = getenv("PATH");
  if (strchr(compiler, '/')) return access(compiler, X_OK) == 0;
  for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
    int length = (int)strcspn(at, ":");
    path_name path;
    snprintf(path.text, sizeof path.text, "%.*s%s%s", length, at, length ? "/" : "", compiler);
    if (access(path.text, X_OK) == 0) return true;
    at += length;
    if (!*at) return false;
  }
}

static void list_flags(const adf_build *build, const char **flags) {
  for (const char *const *flag = common_flags; *flag; flag++) *flags++ = *flag;
  for (const char *const *flag = build->isa->flags; *flag; flag++) *flags++ = *flag;
  *flags = NULL;
}

static char *key_of(const adf_build *build) {
  const char *flags[MOST_ARGUMENTS];
  adf_text_file key;
  if (!adf_text_file_open(&key)) return NULL;
  list_flags(build, flags);
  fputs(build->compiler, key.file);
  for (const char **flag = flags; *flag; flag++) fprintf(key.file, "\n%s", *flag);
  fprintf(key.file, "\n%s", build->source);
  return adf_text_file_close(&key);
}

adf_build *adf_build_create(char *source, const adf_isa *isa) {
  adf_build *build = source ? calloc(1, sizeof *build) : NULL;
  if (!build) {
    free(source);
    return NULL;
  }
  build->source = source;
  build->isa = isa;
  build->cache_limit = adf_cache_limit();
  build->compiler = strdup(adf_compiler());
  build->key = build->compiler ? key_of(build) : NULL;
  if (build->key) return build;
  adf_build_destroy(build);
  return NULL;
}

void adf_build_destroy(adf_build *build) {
  if (!build) return;
  adf_cache_release(&build->claim);
  char *owned[] = {build->source, build->compiler, build->key, build->cache, build->path};
  for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) free(owned[k]);
  free(build);
}

static void *load(adf_build *build, const char *path) {
  errno = 0;
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void *code = library ? dlsym(library, "adfold_kernel") : NULL;
  if (!code)
    fail(build, "it cannot load what it compiled (%.160s); name gcc or clang in ADFOLD_CC",
         dlerror());
  return code;
}

void *adf_build_find(adf_build *build, bool makes_cache) {
  if (!build->cache) build->cache = adf_cache_folder(makes_cache);
  if (build->cache && !build->path) build->path = adf_cache_path(build->cache, build->key, "so");
  return build->path && adf_cache_holds(build->path, build->key) ? load(build, build->path) : NULL;
}

/* The path is absolute, so that the compiler cannot take it for an option. */
static bool make_folder(adf_build *build, const char *parent) {
  char *absolute = adf_loadable_folder(parent);
  if (!absolute) return false;
  int length = snprintf(build->folder, PATH_MAX, "%s/" ADF_BUILD_PREFIX "XXXXXX", absolute);
  free(absolute);
  errno = ENAMETOOLONG;
  return length < PATH_MAX && mkdtemp(build->folder);
}

static bool write_source(adf_build *build) {
  path_name path;
  FILE *file = fopen(in_folder(build, "kernel.c", &path), "we");
  bool written = file && fputs(build->source, file) >= 0;
  if (file && fclose(file) == 0 && written) return true;
  return fail(build, "it cannot write %.150s (%s); set ADFOLD_CACHE to a folder with room",
              path.text, strerror(errno));
}

/* The program's own, but with TMPDIR set to the build's folder, so that a compiler that is killed
 * leaves nothing elsewhere. Clang would take a % in that for a random digit, so such a folder is
 * not named. The caller frees the list. */
static char **environment_with(char *temporary) {
  size_t count = 0;
  while (environ && environ[count]) count++;
  char **list = (char **)calloc(count + 2, sizeof *list), **next = list;
  if (!list) return NULL;
  bool replaces = !strchr(temporary, '%');
  if (replaces) *next++ = temporary;
  for (size_t k = 0; k < count; k++)
    if (!replaces || strncmp(environ[k], "TMPDIR=", strlen("TMPDIR=")) != 0) *next++ = environ[k];
  return list;
}

/* A compiler that inherited an ignored SIGCHLD could not wait for its own passes. */
static void set_attributes(posix_spawnattr_t *attributes, bool is_in_background) {
  sigset_t signals;
  posix_spawnattr_init(attributes);
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(attributes, &signals);
  sigaddset(&signals, SIGCHLD);
  posix_spawnattr_setsigdefault(attributes, &signals);
  posix_spawnattr_setflags(attributes, (short)(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                               (is_in_background ? POSIX_SPAWN_SETPGROUP : 0)));
}

/* Nonzero if memory ran out. The compiler must not hold the program's pipes and sockets open. */
static int set_files(posix_spawn_file_actions_t *actions, const char *log) {
  posix_spawn_file_actions_init(actions);
  int error = posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  error |= posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, log, O_WRONLY | O_CREAT,
                                            S_IRUSR | S_IWUSR);
  error |= posix_spawn_file_actions_adddup2(actions, STDOUT_FILENO, STDERR_FILENO);
#if __GLIBC__ > 2 || __GLIBC_MINOR__ >= 34
  error |= posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
#endif
  return error;
}

static bool spawn(adf_build *build, bool is_in_background) {
  path_name source, library, log, temporary;
  const char *arguments[MOST_ARGUMENTS] = {build->compiler, in_folder(build, "kernel.c", &source),
                                           "-o", in_folder(build, "kernel.so", &library)};
  list_flags(build, arguments + 4);
  snprintf(temporary.text, sizeof temporary.text, "TMPDIR=%s", build->folder);
  char **environment = environment_with(temporary.text);
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_t actions;
  set_attributes(&attributes, is_in_background);
  int error = set_files(&actions, in_folder(build, "log", &log)) || !environment
                  ? ENOMEM
                  : posix_spawnp(&build->child, build->compiler, &actions, &attributes,
                                 (char *const *)arguments, environment);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  free((void *)environment);
  errno = error;
  return error == 0 ||
         fail(build,
              "it cannot run the C compiler \"%.120s\" (%s); install one, or name its program in "
              "ADFOLD_CC",
              build->compiler, strerror(error));
}

bool adf_build_start(adf_build *build, bool is_for_cache, bool is_in_background) {
  const char *temporary = secure_getenv("TMPDIR");
  const char *parent = is_for_cache ? build->cache : temporary && *temporary ? temporary : P_tmpdir;
  build->is_for_cache = is_for_cache;
  if (!make_folder(build, parent))
    return fail(build,
                "it has no usable cache, and cannot build in %.110s (%s); set ADFOLD_CACHE to a "
                "folder that only you can write to",
                parent, strerror(errno));
  if (write_source(build) && spawn(build, is_in_background)) return true;
  adf_remove_build_folder(build->folder);
  return false;
}

static void quote_log(adf_build *build) {
  path_name path;
  char line[PATH_MAX + 256];
  const char *cause = "it made no library, and gave no message";
  size_t prefix = strlen(build->folder);
  FILE *log = fopen(in_folder(build, "log", &path), "re");
  while (log && !strstr(cause, "error") && fgets(line, sizeof line, log)) {
    line[strcspn(line, "\n")] = '\0';
    cause = strncmp(line, build->folder, prefix) == 0 ? line + prefix : line;
  }
  if (log) fclose(log);
  errno = 0;
  fail(build, "the compiler \"%.60s\" failed (%.120s); name gcc or clang in ADFOLD_CC",
       build->compiler, cause);
}

/* If the program ignores SIGCHLD, or reaps children itself, there is no outcome. So the library's
 * presence decides too. */
void *adf_build_finish(adf_build *build) {
  path_name path;
  const char *library = in_folder(build, "kernel.so", &path);
  int outcome = 0;
  void *code = NULL;
  while (waitpid(build->child, &outcome, 0) < 0 && errno == EINTR) continue;
  if (outcome == 0 && access(library, R_OK) == 0) {
    bool is_sealed = build->is_for_cache && adf_cache_seal(library, build->key);
    code = load(build, library);
    if (code && is_sealed && rename(library, build->path) == 0)
      adf_cache_prune(build->cache, build->cache_limit);
  } else {
    quote_log(build);
  }
  adf_remove_build_folder(build->folder);
  return code;
}

void adf_build_abandon(adf_build *build) {
  while (waitpid(build->child, NULL, 0) < 0 && errno == EINTR) continue;
  adf_remove_build_folder(build->folder);
}

/* A cache may be read-only, full or mounted without execution, so any failure there is retried. */
void *adf_build_now(adf_build *build) {
  void *code = adf_build_find(build, true);
  if (!code && build->path) {
    adf_cache_await(build->path, build->key, &build->claim);
    code = adf_build_find(build, true);
    if (!code && adf_build_start(build, true, false)) code = adf_build_finish(build);
    adf_cache_release(&build->claim);
  }
  if (!code && adf_build_start(build, false, false)) code = adf_build_finish(build);
  return code;
}
