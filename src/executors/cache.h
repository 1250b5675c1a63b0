/* The folder of compiled kernels. It is disposable: a file that fails its check is made again.
 *
 * A file is a shared library or a cubin, followed by its whole key and a checksum, which the loader
 * ignores.
 */
#ifndef ADFOLD_EXECUTORS_CACHE_H
#define ADFOLD_EXECUTORS_CACHE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The folder, which the caller frees. It is made if it is missing and `makes`. Null unless it
 * belongs to this user alone. */
char *adf_cache_folder(bool makes);

/* The absolute path of a folder, which the caller frees. Null, with errno set, if it is missing or
 * holds a word such as $LIB, which dlopen would replace. */
char *adf_loadable_folder(const char *path);

/* Where the code for a key belongs in a folder, which the caller frees. Or null. */
char *adf_cache_path(const char *folder, const char *key, const char *extension);

/* True if the file is whole, is private, and was sealed with this key. */
bool adf_cache_holds(const char *path, const char *key);

/* The contents of such a file, which the caller frees. Or null. */
char *adf_cache_read(const char *path, const char *key);

/* Publishes code, if the folder allows it. */
void adf_cache_write(const char *path, const char *key, const char *code, size_t size);

/* Appends the key and the checksum to a library. */
bool adf_cache_seal(const char *path, const char *key);

/* The right to make one file, so that processes that start together do not all compile it. It only
 * saves work: files are published by a rename, so two makers do no harm. */
typedef struct adf_claim {
  char *name; /* of the lock file; null if none is held */
  int file;
} adf_claim;

/* False if another process holds the claim. Whoever gets it should look for the file again. */
bool adf_cache_claim(const char *path, adf_claim *claim);

/* Waits for the claim, but not for ever. */
void adf_cache_await(const char *path, const char *key, adf_claim *claim);
void adf_cache_release(adf_claim *claim);

/* Drops the copy of a claim that a forked child has inherited. */
void adf_cache_disown(adf_claim *claim);

/* The bytes that the folder may hold: $ADFOLD_CACHE_MB millions, or a default. */
int64_t adf_cache_limit(void);

/* Deletes the files that were used longest ago until the rest are within the limit, and whatever
 * killed processes have left. It touches only names that the library gives. */
void adf_cache_prune(const char *folder, int64_t limit);

/* The start of the name of a folder that a compiler works in. */
#define ADF_BUILD_PREFIX "adfold-build-"

/* Deletes such a folder, with its files. */
void adf_remove_build_folder(const char *folder);

#endif
