/* A stand-in for libnvrtc.so.STAND_IN_MAJOR, which compiles a kernel as C and keeps it in the build
 * tree. If STAND_IN_ALSO names the real library, that must accept the same source and options.
 * STAND_IN_NO_COMPILER makes every compilation fail. */
#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SUCCESS = 0, OUT_OF_MEMORY = 1, COMPILATION = 6 };

typedef struct {
  char *source;
  char library[PATH_MAX], log[4096];
} program;

static bool write_source(const program *p, const char *path) {
  FILE *file = fopen(path, "we");
  if (!file) return false;
  fputs("#include \"module.h\"\n#include \"prelude.inc\"\n", file);
  const char *rest = p->source;
  for (const char *at = rest; (at = strstr(at, "a.w[")) != NULL; at++) {
    const char *end = strchr(at, ']') + 1;
    if (strncmp(end, ".p", strlen(".p")) != 0) continue;
    fprintf(file, "%.*sON_HOST(%.*s)", (int)(at - rest), rest, (int)(end - at), at);
    rest = end + strlen(".p");
  }
  fprintf(file, "%s#define HAS_BARRIERS %d\n#include \"ending.inc\"\n", rest,
          strstr(p->source, "BARRIER;") != NULL);
  return fclose(file) == 0;
}

static uint64_t hash_of(const char *text) {
  uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
  for (const char *c = text; *c; c++) hash = (hash ^ (unsigned char)*c) * 0x100000001b3;
  return hash;
}

/* Processes share the cache, so a library enters it by a rename. */
static bool compile_as_c(program *p) {
  char source[PATH_MAX + 32], made[PATH_MAX + 32];
  snprintf(source, sizeof source, "%s.%d.c", p->library, (int)getpid());
  snprintf(made, sizeof made, "%s.%d", p->library, (int)getpid());
  char *arguments[] = {STAND_IN_CC,
                       "-std=c11",
                       "-O0",
                       "-ffp-contract=off",
                       "-Werror=implicit-function-declaration",
                       "-pipe",
                       "-shared",
                       "-fPIC",
                       "-nostdlib",
                       "-I",
                       STAND_IN_SOURCE,
                       source,
                       "-o",
                       made,
                       NULL};
  pid_t child = 0;
  int outcome = -1;
  if (write_source(p, source) &&
      posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ) == 0)
    waitpid(child, &outcome, 0);
  snprintf(p->log, sizeof p->log, "%.1000s is not valid C", source);
  return outcome == 0 && unlink(source) == 0 && rename(made, p->library) == 0;
}

static bool compile_for_real(program *p, const char *path, int count, const char *const *options) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL), *real = NULL;
  snprintf(p->log, sizeof p->log, "cannot load %s", path);
  if (!library) return false;
  int (*create)(void **, const char *, const char *, int, void *, void *);
  int (*compile)(void *, int, const char *const *);
  int (*log_size)(void *, size_t *), (*read_log)(void *, char *), (*destroy)(void **);
  *(void **)&create = dlsym(library, "nvrtcCreateProgram");
  *(void **)&compile = dlsym(library, "nvrtcCompileProgram");
  *(void **)&log_size = dlsym(library, "nvrtcGetProgramLogSize");
  *(void **)&read_log = dlsym(library, "nvrtcGetProgramLog");
  *(void **)&destroy = dlsym(library, "nvrtcDestroyProgram");
  if (create(&real, p->source, "kernel.cu", 0, NULL, NULL) != SUCCESS) return false;
  bool compiled = compile(real, count, options) == SUCCESS;
  size_t size = 0;
  char *log = log_size(real, &size) == SUCCESS ? calloc(size + 1, 1) : NULL;
  if (log && read_log(real, log) == SUCCESS) snprintf(p->log, sizeof p->log, "%s", log);
  free(log);
  destroy(&real);
  return compiled;
}

/* The library's own cache must keep these modules apart from real ones, and from older stand-ins'.
 */
int nvrtcVersion(int *major, int *minor) {
  *major = STAND_IN_MAJOR;
  *minor = 1000 + (int)(hash_of(STAND_IN_CACHE) % 1000000);
  if (getenv("STAND_IN_ALSO")) *minor = 2000000 + getpid(); /* so that nothing is found there */
  return SUCCESS;
}

/* As the real ones, version 13 has dropped the oldest and gained the newest. */
static const int architectures[] = {60, 70, 75, 80, 86, 90, 110};
enum { FIRST = STAND_IN_MAJOR < 13 ? 0 : 2, END = STAND_IN_MAJOR < 13 ? 6 : 7 };

int nvrtcGetNumSupportedArchs(int *count) {
  *count = END - FIRST;
  return SUCCESS;
}

int nvrtcGetSupportedArchs(int *supported) {
  memcpy(supported, architectures + FIRST, (END - FIRST) * sizeof *supported);
  return SUCCESS;
}

static bool supports(const char *option) {
  for (int k = FIRST; k < END; k++)
    if (strtol(strchr(option, '_') + 1, NULL, 10) == architectures[k]) return true;
  return false;
}

int nvrtcCreateProgram(program **made, const char *source, const char *name, int header_count,
                       const char *const *headers, const char *const *header_names) {
  (void)name, (void)header_count, (void)headers, (void)header_names;
  program *p = *made = calloc(1, sizeof *p);
  if (!p) return OUT_OF_MEMORY;
  p->source = strdup(source);
  snprintf(p->library, sizeof p->library, "%s/%016" PRIx64 ".so", STAND_IN_CACHE, hash_of(source));
  return p->source ? SUCCESS : OUT_OF_MEMORY;
}

int nvrtcCompileProgram(program *p, int count, const char *const *options) {
  if (getenv("STAND_IN_NO_COMPILER") || !supports(options[0])) return COMPILATION;
  const char *real = getenv("STAND_IN_ALSO");
  if (real && !compile_for_real(p, real, count, options)) return COMPILATION;
  return access(p->library, R_OK) == 0 || compile_as_c(p) ? SUCCESS : COMPILATION;
}

int nvrtcGetProgramLogSize(const program *p, size_t *size) {
  *size = strlen(p->log) + 1;
  return SUCCESS;
}

int nvrtcGetProgramLog(const program *p, char *log) {
  memcpy(log, p->log, strlen(p->log) + 1);
  return SUCCESS;
}

int nvrtcGetCUBINSize(const program *p, size_t *size) {
  *size = strlen(p->library) + 1;
  return SUCCESS;
}

int nvrtcGetCUBIN(const program *p, char *cubin) {
  memcpy(cubin, p->library, strlen(p->library) + 1);
  return SUCCESS;
}

int nvrtcDestroyProgram(program **p) {
  free((*p)->source);
  free(*p);
  *p = NULL;
  return SUCCESS;
}
