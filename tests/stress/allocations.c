/* See allocations.h. CMakeLists.txt lists the functions that the linker wraps. */
#include "stress/allocations.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier,performance-no-int-to-ptr)

static _Atomic int64_t until_failure, live;
static _Atomic bool is_short, is_lasting;

static _Thread_local bool began_shortage;

static bool fails(void) {
  if (!is_short) return false;
  int64_t left = until_failure--;
  if (left > 0 || (left < 0 && !is_lasting)) return false;
  errno = ENOMEM;
  return true;
}

static void *counted(void *memory) {
  live += memory != NULL;
  return memory;
}

void *__real_realloc(void *old, size_t size);

static void *resized(void *old, size_t size) {
  return old ? __real_realloc(old, size) : counted(__real_realloc(old, size));
}

/* Declares both names of a wrapped function, and begins its stand-in. */
#define WRAP(type, name, ...)      \
  type __real_##name(__VA_ARGS__); \
  type __wrap_##name(__VA_ARGS__); \
  type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size) { return fails() ? NULL : counted(__real_malloc(size)); }

WRAP(void *, calloc, size_t count, size_t size) {
  return fails() ? NULL : counted(__real_calloc(count, size));
}

WRAP(void *, realloc, void *old, size_t size) { return fails() ? NULL : resized(old, size); }

WRAP(void *, reallocarray, void *old, size_t count, size_t size) {
  return __wrap_realloc(old, count * size);
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size) {
  return fails() ? NULL : counted(__real_aligned_alloc(alignment, size));
}

WRAP(int, posix_memalign, void **memory, size_t alignment, size_t size) {
  int error = fails() ? ENOMEM : __real_posix_memalign(memory, alignment, size);
  live += error == 0;
  return error;
}

WRAP(void, free, void *memory) {
  live -= memory != NULL;
  __real_free(memory);
}

WRAP(void *, adf_take, void *pool, size_t count, size_t size) {
  return fails() ? NULL : __real_adf_take(pool, count, size);
}

WRAP(void *, adf_grow, void *pool, void *items, size_t count, size_t size) {
  return fails() ? NULL : __real_adf_grow(pool, items, count, size);
}

/* On other threads the C library allocates only as they start, which a sanitizer needs. */
static void *libc_realloc(void *old, size_t size) {
  return began_shortage && fails() ? NULL : resized(old, size);
}

static void *libc_malloc(size_t size) { return libc_realloc(NULL, size); }

static void *libc_calloc(size_t count, size_t size) {
  return began_shortage && fails() ? NULL : counted(__real_calloc(count, size));
}

/* Points the C library's own calls of a function, as in asprintf or fopen, at `stand_in`. */
static void redirect_in_libc(const char *name, void (*stand_in)(void)) {
  const struct link_map *libc;
  dlinfo(dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD), RTLD_DI_LINKMAP, (void *)&libc);
  uintptr_t tags[DT_NUM] = {0}, page = (uintptr_t)getpagesize();
  for (const ElfW(Dyn) *entry = libc->l_ld; entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag < DT_NUM) tags[entry->d_tag] = entry->d_un.d_ptr;
  const ElfW(Sym) *symbols = (const void *)tags[DT_SYMTAB];
  const int tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
  for (int table = 0; table < 2; table++) {
    const ElfW(Rela) *uses = (const void *)tags[tables[table][0]];
    for (size_t k = 0; k < tags[tables[table][1]] / sizeof *uses; k++) {
      const char *used = (char *)tags[DT_STRTAB] + symbols[ELF64_R_SYM(uses[k].r_info)].st_name;
      if (strcmp(used, name) != 0) continue;
      uintptr_t slot = libc->l_addr + uses[k].r_offset;
      mprotect((void *)(slot / page * page), page, PROT_READ | PROT_WRITE);
      *(void (**)(void))slot = stand_in;
    }
  }
}

void watch_libc(void) {
  redirect_in_libc("malloc", (void (*)(void))libc_malloc);
  redirect_in_libc("calloc", (void (*)(void))libc_calloc);
  redirect_in_libc("realloc", (void (*)(void))libc_realloc);
  redirect_in_libc("free", (void (*)(void))__wrap_free);
}

// NOLINTEND(bugprone-reserved-identifier,performance-no-int-to-ptr)

void shortage_begin(int64_t first, bool lasts) {
  until_failure = first;
  is_lasting = lasts;
  is_short = began_shortage = true;
}

bool shortage_end(void) {
  is_short = false;
  return until_failure < 0;
}

int64_t live_blocks(void) { return live; }
