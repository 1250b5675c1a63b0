/* What the library does to let the sanitizers and Valgrind see its faults, chiefly in the memory
 * that it recycles. In a build for none of them, all of this is empty. */
#ifndef ADFOLD_TAPE_BASE_CHECKERS_H
#define ADFOLD_TAPE_BASE_CHECKERS_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __has_feature
#define ADF_HAS_FEATURE(name) __has_feature(name)
#else
#define ADF_HAS_FEATURE(name) 0
#endif

/* A thread that is done with its share of the tasks helps the others. It may then run them all, and
 * leave ThreadSanitizer nothing to compare. */
#if defined(__SANITIZE_THREAD__) || ADF_HAS_FEATURE(thread_sanitizer)
enum { ADF_THREADS_HELP = false };
#else
enum { ADF_THREADS_HELP = true };
#endif

#if defined(__SANITIZE_ADDRESS__) || ADF_HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define ADF_MEMORY_IS_CHECKED true
#define ADF_FORBID ASAN_POISON_MEMORY_REGION
#define ADF_ALLOW ASAN_UNPOISON_MEMORY_REGION
#elif defined(ADF_MEMCHECK)
#include <valgrind/memcheck.h>
/* Valgrind's other tools leave this request unanswered. */
#define ADF_MEMORY_IS_CHECKED (VALGRIND_MAKE_MEM_DEFINED(NULL, 0) != 0)
#define ADF_FORBID VALGRIND_MAKE_MEM_NOACCESS
#define ADF_ALLOW VALGRIND_MAKE_MEM_UNDEFINED
#else
#define ADF_MEMORY_IS_CHECKED false
#define ADF_FORBID(memory, bytes) ((void)(memory), (void)(bytes))
#define ADF_ALLOW ADF_FORBID
#endif

static inline bool adf_memory_is_checked(void) { return ADF_MEMORY_IS_CHECKED; }

static inline void adf_forbid(void *memory, size_t bytes) { (void)ADF_FORBID(memory, bytes); }

/* The bytes count as uninitialised. */
static inline void adf_allow(void *memory, size_t bytes) { (void)ADF_ALLOW(memory, bytes); }

#endif
