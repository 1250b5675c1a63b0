/* The folder of compiled kernels. It is disposable: a file that fails its check is made again.
 *
 * A file is a shared library or a cubin, followed by its whole key and a checksum, which the loader
 * ignores.
 */
#ifndef ADFOLD_EXECUTORS_CACHE_H
#define ADFOLD_EXECUTORS_CACHE_H

#include <stdbool.h>
#include <stddef.h>

/* The folder, made if need be, which the caller frees. Null unless it belongs to this user alone.
 */
char *adf_cache_folder(void);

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

#endif
