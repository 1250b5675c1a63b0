/* The folder of compiled kernels. It is disposable: a file that fails its check is made again.
 *
 * A file is a shared library, followed by its whole key and a checksum, which the loader ignores.
 */
#ifndef ADFOLD_EXECUTORS_JIT_CACHE_H
#define ADFOLD_EXECUTORS_JIT_CACHE_H

#include <stdbool.h>

/* The folder, made if need be, which the caller frees. Null unless it belongs to this user alone.
 */
char *adf_cache_folder(void);

/* The absolute path of a folder, which the caller frees. Null, with errno set, if it is missing or
 * holds a word such as $LIB, which dlopen would replace. */
char *adf_loadable_folder(const char *path);

/* Where the library for a key belongs in a folder, which the caller frees. Or null. */
char *adf_cache_path(const char *folder, const char *key);

/* True if the file is whole, is private, and was sealed with this key. */
bool adf_cache_holds(const char *path, const char *key);

/* Appends the key and the checksum to a library. */
bool adf_cache_seal(const char *path, const char *key);

#endif
