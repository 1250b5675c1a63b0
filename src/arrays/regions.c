/* See regions.h. */
#include "arrays/regions.h"

#include "runtime/launch.h"

/* A region below this size, such as a halo, is copied directly, which takes less time than making a
 * plan. */
enum { SMALLEST_PLANNED = 4096 };

/* The region as an array of its own. */
static adf_data packed_like(const adf_data *data, const adf_region *region) {
  ad_shape shape = {.rank = data->shape.rank};
  for (int d = 0; d < shape.rank; d++) shape.extents[d] = region->extents[d];
  return (adf_data){.workspace = data->workspace,
                    .type = ADF_FLOAT64,
                    .shape = adf_dense(shape),
                    .size = region->size};
}

static adf_access access_of(const ad_shape *shape, int64_t size, const int64_t *begin,
                            const double *buffer) {
  adf_access access = {.buffer = (double *)buffer, .size = size};
  for (int d = 0; d < shape->rank; d++) {
    access.strides[d] = shape->strides[d];
    if (begin) access.offset += begin[d] * shape->strides[d];
  }
  return access;
}

static bool is_on_host(const adf_data *data) { return data->workspace->engine.executor->on_host; }

static void move_by_hand(const adf_box *box, adf_code code, const adf_access *to,
                         const adf_access *from) {
  int64_t at[AD_MAX_RANK] = {0}, inner = box->rank - 1;
  for (int64_t d = 0; d >= 0;) {
    double *target = (double *)to->buffer + to->offset;
    int64_t source = from->offset;
    for (d = 0; d < inner; d++)
      target += at[d] * to->strides[d], source += at[d] * from->strides[d];
    for (int64_t k = 0; k < box->end[inner]; k++) {
      double *element = target + k * to->strides[inner];
      double number =
          from->buffer ? ((const double *)from->buffer)[source + k * from->strides[inner]] : 0;
      *element = code == ADF_ADD ? *element + number : number;
    }
    for (d = inner - 1; d >= 0 && ++at[d] == box->end[d]; d--) at[d] = 0;
  }
}

static bool move(const adf_data *packed, adf_code code, adf_access to, adf_access from) {
  adf_box box = {.rank = packed->shape.rank ? packed->shape.rank : 1, .end = {1}};
  for (int d = 0; d < packed->shape.rank; d++) box.end[d] = packed->shape.extents[d];
  if (is_on_host(packed) && packed->size < SMALLEST_PLANNED) {
    move_by_hand(&box, code, &to, &from);
    return true;
  }
  return adf_run_move(packed->workspace, "copy of a region", &box, code, &to, &from, 0);
}

bool adf_region_read(const adf_data *data, const adf_region *region, double *host,
                     const double *buffer) {
  if (region->size == 0) return true;
  adf_data packed = packed_like(data, region);
  ad_shape shape = buffer == data->values ? data->shape : adf_dense(data->shape);
  double *staged = is_on_host(data) ? host : adf_buffer_create(&packed);
  bool moved =
      staged && move(&packed, ADF_ASSIGN, access_of(&packed.shape, packed.size, NULL, staged),
                     access_of(&shape, 0, region->begin, buffer));
  if (staged == host) return moved;
  moved = moved && adf_buffer_download(&packed, &packed.shape, host, staged);
  adf_buffer_release(&packed, staged);
  return moved;
}

bool adf_region_write(const adf_data *data, const adf_region *region, adf_code code, double *buffer,
                      const double *host) {
  if (region->size == 0) return true;
  adf_data packed = packed_like(data, region);
  ad_shape shape = adf_dense(data->shape);
  double *staged =
      host && !is_on_host(data) ? adf_buffer_upload(&packed, &packed.shape, host) : NULL;
  bool moved = data->workspace->status == AD_OK &&
               move(&packed, code, access_of(&shape, data->size, region->begin, buffer),
                    access_of(&packed.shape, 0, NULL, staged ? staged : host));
  adf_buffer_release(&packed, staged);
  return moved;
}
