/* A gang is scatters into different buffers through one computed address, as a mesh's edge has for
 * the three coordinates of a node. The main loop takes a gang lane by lane, so that each address is
 * in a register only once, and briefly. Each buffer's stores keep their order. */
#include "executors/jit/source.h"

enum { MOST_BUFFERS = 32 };

static bool may_join(const adf_c_writer *w, int32_t store) {
  const adf_outline_line *line = adf_line_at(w, store);
  int32_t address = adf_address_of(&line->instruction);
  return !w->is_guarded && line->instruction.code == ADF_ADD && line->width == 0 &&
         address != ADF_NONE && adf_line_at(w, address)->is_per_point &&
         !(line->strided >> w->outline->column_axis & 1);
}

static int32_t address_at(const adf_c_writer *w, int32_t store) {
  return adf_address_of(&adf_line_at(w, store)->instruction);
}

/* An index map's element is cheaper to load again than to keep. */
static void write_place(const adf_c_writer *w, int32_t address, int lane) {
  int32_t index = adf_line_at(w, address)->instruction.operands[0];
  const adf_outline_line *line = adf_line_at(w, index);
  if (line->instruction.code == ADF_LOAD && line->type != ADF_FLOAT64 &&
      line->layout == ADF_CONTIGUOUS)
    adf_print(w, "at = run%d[column + %d];\n", index, lane);
  else
    adf_print(w, "at = x%d.at[%d];\n", address, lane);
}

static void write_gang(const adf_c_writer *w, const int32_t *stores, int count) {
  adf_print(w, "{\nint64_t at;\n");
  for (int lane = 0; lane < w->outline->isa->lanes; lane++) {
    write_place(w, address_at(w, stores[0]), lane);
    adf_print(w, "PIN(at);\n");
    for (const int32_t *k = stores; k < stores + count; k++) {
      int32_t value = adf_line_at(w, *k)->instruction.operands[ADF_VALUE];
      int32_t magnitude = adf_without_sign(w, *k);
      adf_print(w, "run%d[at] %s= %v[%d];\n", *k, magnitude == value ? "+" : "-", magnitude, lane);
    }
  }
  adf_print(w, "}\n");
}

/* Writes the next store into the first buffer, with those of the others that can join it. */
static void write_next(const adf_c_writer *w, int32_t *heads, int buffers) {
  int32_t gang[MOST_BUFFERS] = {heads[0]};
  int count = 1;
  heads[0] = adf_line_at(w, gang[0])->order.next;
  for (int n = 1; n < buffers && may_join(w, gang[0]); n++) {
    int32_t k = heads[n];
    if (k == ADF_NONE || !may_join(w, k) || address_at(w, k) != address_at(w, gang[0])) continue;
    gang[count++] = k;
    heads[n] = adf_line_at(w, k)->order.next;
  }
  if (count == 1)
    adf_write_effect(w, gang[0]);
  else
    write_gang(w, gang, count);
}

void adf_write_stores(const adf_c_writer *w) {
  for (int32_t k = 0; k < w->outline->count;) {
    int32_t heads[MOST_BUFFERS];
    int buffers = 0;
    for (; k < w->outline->count && buffers < MOST_BUFFERS; k++)
      if (adf_line_at(w, k)->order.first == k) heads[buffers++] = k;
    for (int n = 0; n < buffers; n++)
      while (heads[n] != ADF_NONE) write_next(w, heads + n, buffers - n);
  }
}
