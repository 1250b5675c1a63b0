/* Keeps the cache within its limit. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "executors/cache.h"

enum { DEFAULT_MB = 256, LARGEST_MB = 1 << 30, MB = 1000000, ABANDONED_AFTER_SECONDS = 3600 };

typedef struct {
  char name[32];
  int64_t bytes;
  struct timespec used;
} cached_file;

typedef struct {
  cached_file *files;
  size_t count, room;
  int64_t bytes;
} listing;

int64_t adf_cache_limit(void) {
  const char *setting = secure_getenv("ADFOLD_CACHE_MB");
  char *end = NULL;
  int64_t megabytes = setting && *setting ? strtoll(setting, &end, 10) : 0;
  if (megabytes < 1 || *end) megabytes = DEFAULT_MB;
  return (megabytes < LARGEST_MB ? megabytes : LARGEST_MB) * MB;
}

/* Null for a link, so that nothing outside the cache is ever deleted. */
static DIR *open_folder(const char *folder, int *descriptor) {
  *descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (*descriptor < 0) return NULL;
  DIR *entries = fdopendir(*descriptor);
  if (!entries) close(*descriptor);
  return entries;
}

/* A compiler that has just been killed may still add a file, so this tries more than once. */
void adf_remove_build_folder(const char *folder) {
  for (int tries = 0; tries < 4 && rmdir(folder) != 0 && errno == ENOTEMPTY; tries++) {
    int descriptor = -1;
    DIR *entries = open_folder(folder, &descriptor);
    if (!entries) return;
    for (const struct dirent *entry; (entry = readdir(entries)) != NULL;)
      unlinkat(descriptor, entry->d_name, 0);
    closedir(entries);
  }
}

/* What follows the version and the hash in a name from adf_cache_path. Null for any other name. */
static const char *extension_of(const char *name) {
  enum { PREFIX = 3, DIGITS = 16 };
  bool is_ours = name[0] == 'v' && name[1] >= '1' && name[1] <= '9' && name[2] == '-' &&
                 strspn(name + PREFIX, "0123456789abcdef") == DIGITS &&
                 name[PREFIX + DIGITS] == '.';
  return is_ours ? name + PREFIX + DIGITS + 1 : NULL;
}

static void add_file(listing *list, const char *name, const struct stat *status) {
  if (list->count == list->room) {
    size_t room = 2 * list->room + 64;
    cached_file *files = realloc(list->files, room * sizeof *files);
    if (!files) return;
    list->files = files;
    list->room = room;
  }
  cached_file *file = &list->files[list->count++];
  *file = (cached_file){.bytes = status->st_size, .used = status->st_mtim};
  memcpy(file->name, name, strlen(name));
  list->bytes += file->bytes;
}

/* Lists an entry if it is compiled code, and deletes it if it is an old lock, draft or build. */
static void sort_out(listing *list, const char *folder, int descriptor, const char *name) {
  const char *extension = extension_of(name);
  bool is_build = strncmp(name, ADF_BUILD_PREFIX, strlen(ADF_BUILD_PREFIX)) == 0;
  struct stat status;
  if ((!extension && !is_build) || fstatat(descriptor, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
    return;
  if (extension && (strcmp(extension, "so") == 0 || strcmp(extension, "cubin") == 0)) {
    add_file(list, name, &status);
    return;
  }
  if (time(NULL) - status.st_mtime < ABANDONED_AFTER_SECONDS) return;
  char *path = NULL;
  if (extension) {
    unlinkat(descriptor, name, 0);
  } else if (asprintf(&path, "%s/%s", folder, name) >= 0) {
    adf_remove_build_folder(path);
    free(path);
  }
}

static int oldest_first(const void *left, const void *right) {
  struct timespec a = ((const cached_file *)left)->used, b = ((const cached_file *)right)->used;
  if (a.tv_sec != b.tv_sec) return a.tv_sec < b.tv_sec ? -1 : 1;
  return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

void adf_cache_prune(const char *folder, int64_t limit) {
  int descriptor = -1;
  DIR *entries = open_folder(folder, &descriptor);
  if (!entries) return;
  listing list = {0};
  for (const struct dirent *entry; (entry = readdir(entries)) != NULL;)
    sort_out(&list, folder, descriptor, entry->d_name);
  if (list.files && list.bytes > limit)
    qsort(list.files, list.count, sizeof *list.files, oldest_first);
  for (size_t k = 0; k < list.count && list.bytes > limit; k++) {
    unlinkat(descriptor, list.files[k].name, 0);
    list.bytes -= list.files[k].bytes;
  }
  free(list.files);
  closedir(entries);
}
