/* Finds the cache, checks its files, and lets one process at a time make each. */
#include "executors/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "executors/registry.h"

static char *folder_from(const char *value, const char *suffix) {
  char *folder = NULL;
  return value && *value && asprintf(&folder, "%s%s", value, suffix) >= 0 ? folder : NULL;
}

/* Whoever can write to the cache can run code in this process. */
static bool is_private(const struct stat *status) {
  return status->st_uid == geteuid() && (status->st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/* Makes a folder and its parents, except those that end in its first `kept` characters. */
static void make_folders(char *folder, size_t kept) {
  for (char *slash = strchr(folder + kept + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(folder, S_IRWXU);
    *slash = '/';
  }
  mkdir(folder, S_IRWXU);
}

char *adf_cache_folder(bool makes) {
  const char *home = secure_getenv("HOME");
  char *wanted = folder_from(secure_getenv("ADFOLD_CACHE"), "");
  if (!wanted) wanted = folder_from(secure_getenv("XDG_CACHE_HOME"), "/adfold");
  size_t kept = wanted || !home ? 0 : strlen(home); /* a missing home is not ours to make */
  if (!wanted) wanted = folder_from(home, "/.cache/adfold");
  if (!wanted) return NULL;
  if (makes) make_folders(wanted, kept);
  char *folder = adf_loadable_folder(wanted);
  free(wanted);
  struct stat status;
  if (folder && stat(folder, &status) == 0 && S_ISDIR(status.st_mode) && is_private(&status))
    return folder;
  free(folder);
  return NULL;
}

char *adf_loadable_folder(const char *path) {
  static const char *const tokens[] = {"$ORIGIN", "$LIB", "$PLATFORM", "${"};
  char *folder = realpath(path, NULL);
  for (size_t k = 0; folder && k < sizeof tokens / sizeof *tokens; k++) {
    if (!strstr(folder, tokens[k])) continue;
    free(folder);
    folder = NULL;
    errno = EINVAL;
  }
  return folder;
}

char *adf_cache_path(const char *folder, const char *key, const char *extension) {
  char *path = NULL;
  uint64_t hash = adf_hash(key, strlen(key));
  return asprintf(&path, "%s/v2-%016" PRIx64 ".%s", folder, hash, extension) >= 0 ? path : NULL;
}

/* All of a private file, which the caller frees. Or null. */
static char *read_whole(FILE *file, size_t *size) {
  struct stat status;
  if (!file || fstat(fileno(file), &status) != 0 || !is_private(&status)) return NULL;
  *size = (size_t)status.st_size;
  char *bytes = malloc(*size + 1);
  rewind(file);
  if (bytes && fread(bytes, 1, *size, file) == *size) return bytes;
  free(bytes);
  return NULL;
}

char *adf_cache_read(const char *path, const char *key) {
  FILE *file = fopen(path, "rbe");
  size_t size = 0, key_size = strlen(key);
  char *bytes = read_whole(file, &size);
  bool holds = bytes && size > key_size + sizeof(uint64_t);
  if (holds) {
    size -= sizeof(uint64_t);
    uint64_t checksum = adf_hash(bytes, size);
    holds = memcmp(bytes + size, &checksum, sizeof checksum) == 0 &&
            memcmp(bytes + size - key_size, key, key_size) == 0;
  }
  if (holds) futimens(fileno(file), NULL); /* pruning spares the files that were used last */
  if (file) fclose(file);
  if (holds) return bytes;
  free(bytes);
  return NULL;
}

bool adf_cache_holds(const char *path, const char *key) {
  char *bytes = adf_cache_read(path, key);
  bool holds = bytes != NULL;
  free(bytes);
  return holds;
}

void adf_cache_write(const char *path, const char *key, const char *code, size_t size) {
  char *draft = NULL;
  if (asprintf(&draft, "%s-XXXXXX", path) < 0) return;
  int file = mkostemp(draft, O_CLOEXEC);
  bool written = file >= 0 && write(file, code, size) == (ssize_t)size;
  if (file >= 0 &&
      (close(file) != 0 || !written || !adf_cache_seal(draft, key) || rename(draft, path) != 0))
    unlink(draft);
  free(draft);
}

bool adf_cache_seal(const char *path, const char *key) {
  FILE *file = chmod(path, S_IRWXU) == 0 ? fopen(path, "a+be") : NULL;
  if (!file) return false;
  size_t size = 0;
  char *bytes = fputs(key, file) >= 0 && fflush(file) == 0 ? read_whole(file, &size) : NULL;
  uint64_t checksum = bytes ? adf_hash(bytes, size) : 0;
  bool sealed =
      bytes && fseek(file, 0, SEEK_END) == 0 && fwrite(&checksum, sizeof checksum, 1, file) == 1;
  free(bytes);
  return fclose(file) == 0 && sealed;
}

/* A record lock is not inherited by a fork, ends with its process, and works on NFS. */
bool adf_cache_claim(const char *path, adf_claim *claim) {
  *claim = (adf_claim){0};
  char *name = NULL;
  if (asprintf(&name, "%s.lock", path) < 0) return true;
  int file = open(name, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  bool is_taken = file >= 0 && lockf(file, F_TLOCK, 0) != 0 && (errno == EACCES || errno == EAGAIN);
  if (file >= 0 && !is_taken) {
    *claim = (adf_claim){name, file};
    return true;
  }
  if (file >= 0) close(file);
  free(name);
  return !is_taken;
}

/* The other process may have been stopped, so the wait ends well after any compiler would have. */
void adf_cache_await(const char *path, const char *key, adf_claim *claim) {
  enum { PAUSE_NS = 10000000, LEAST_PAUSES = 2000, KEY_BYTES_FOR_A_PAUSE = 100 };
  size_t pauses = LEAST_PAUSES + strlen(key) / KEY_BYTES_FOR_A_PAUSE;
  while (!adf_cache_claim(path, claim) && pauses-- > 0)
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
}

void adf_cache_release(adf_claim *claim) {
  if (claim->name) unlink(claim->name);
  adf_cache_disown(claim);
}

void adf_cache_disown(adf_claim *claim) {
  if (!claim->name) return;
  close(claim->file);
  free(claim->name);
  claim->name = NULL;
}
