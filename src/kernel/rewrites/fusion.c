/* See fusion.h. */
#include "kernel/rewrites/fusion.h"

#include "arrays/history.h"
#include "kernel/capture.h"
#include "kernel/graph/indices.h"
#include "kernel/graph/substitution.h"
#include "kernel/rewrites/revival.h"
#include "kernel/rewrites/rewrites.h"
#include "tape/lane.h"

/* Beyond these a pass runs out of registers and of streams, and takes long to compile. */
enum { MOST_TERMS = 192, MOST_ARRAYS = 16, MOST_STORES = 8, MOST_CALLS = 8 };

/* On the host, capturing a term again takes about as long as streaming so many elements. */
enum { POINTS_FOR_A_TERM = 1024, FEWEST_POINTS = 1 << 14 };

/* The adjoint of a fold starts from its term. If that has to be computed again first, nothing else
 * in the adjoint can overlap with it. */
enum { TERMS_OF_A_COSTLY_VALUE = 24 };

/* In a loop's body, which kernels meet would depend on the threads. A profile gives each call its
 * own time, and a trace its own causes. */
static bool may_fuse_here(const adf_workspace *workspace) {
  return !adf_in_loop() && !workspace->tape->trace && !adf_has_directed(workspace->tape) &&
         !adf_profile_now(workspace->tape);
}

static bool pays(adf_workspace *workspace, int64_t points, int32_t terms) {
  bool is_large = points >= FEWEST_POINTS && points >= (int64_t)POINTS_FOR_A_TERM * terms;
  return adf_takes_rewrite(workspace, is_large || !workspace->engine.executor->on_host);
}

/* True for a request over all the points of a dense box, which cannot fail at any of them. A small
 * store is left alone, since it saves a patch before it runs. */
static bool is_plain(const adf_request *request, int64_t points) {
  bool plain = request->axes.rank > 0 && points > 0 && !request->mask && !request->point &&
               !request->order && !request->window[0] && !request->only_derivatives;
  for (int d = 0; d < request->axes.rank; d++) plain &= request->axes.at[d]->count == 0;
  for (const adf_write *w = request->writes; w < request->writes + request->write_count; w++)
    plain &= !w->requirement && !w->value->fault && !(w->mask && w->mask->fault) &&
             !(w->place && (w->place->fault || adf_is_small_store(points, w->place->data->size)));
  return plain;
}

static bool only_stores_pointwise(const adf_request *request) {
  for (const adf_write *w = request->writes; w < request->writes + request->write_count; w++)
    if (w->mask || !adf_is_pointwise(request, w)) return false;
  return request->may_wait;
}

/* A store that leaves some elements, or adds to them, reads the old version too. */
static bool reads_users_memory(const adf_kernel *kernel) {
  for (int k = 0; k < kernel->source_count; k++)
    if (adf_is_in_users_memory(kernel->arrays[k])) return true;
  for (const adf_target *t = kernel->targets; t < kernel->targets + kernel->target_count; t++)
    if (!t->is_overwritten && adf_is_in_users_memory(t->old)) return true;
  return false;
}

bool adf_can_wait(const adf_request *request, const adf_kernel *kernel) {
  const adf_function *f = kernel->function;
  const int64_t points = adf_points(&kernel->box);
  if (!request->may_wait || kernel->fused_calls + 1 >= MOST_CALLS ||
      f->signature.term_count >= MOST_TERMS || reads_users_memory(kernel) ||
      f->signature.output_count > MOST_STORES || f->signature.array_count > MOST_ARRAYS ||
      !pays(kernel->workspace, points, f->signature.term_count) ||
      !may_fuse_here(kernel->workspace) || !is_plain(request, points) ||
      !only_stores_pointwise(request))
    return false;
  for (const adf_term *t = f->terms; t < f->terms + f->signature.term_count; t++)
    if (t->kind == ADF_TERM_CALL) return false;
  return true;
}

/* Whether the two can be fused */

typedef struct {
  adf_workspace *workspace;
  const adf_request *request;
  const adf_kernel *waiting;

  /* By store of the waiting kernel. */
  bool is_read[MOST_STORES];     /* the request needs the element's new value */
  bool is_replaced[MOST_STORES]; /* and stores into it again, so the version between is not made */
  adf_node *elements[MOST_STORES];
  adf_revival revival;
} fusion;

static bool has_same_box(const adf_kernel *waiting, const adf_axes *axes) {
  for (int d = 0; d < axes->rank; d++)
    if (d >= waiting->box.rank || axes->at[d]->extent != waiting->box.end[d]) return false;
  return axes->rank == waiting->box.rank;
}

/* A checkpointed step may look at its arrays in its first run alone. That changes what is fused,
 * and so the tiles, but its sums must keep their bits. */
static bool keeps_bits_in_replays(const adf_request *request) {
  for (const adf_write *w = request->writes; w < request->writes + request->write_count; w++)
    if (w->code == ADF_TOTAL_SUM || (w->code == ADF_ADD && !adf_is_pointwise(request, w)))
      return false;
  return true;
}

/* While the host waits for a device's total it prepares nothing. Apart, the first kernel would run
 * while the host prepared the second, which is worth more than a short pass. */
static bool would_idle_a_device(adf_workspace *workspace, const adf_request *request) {
  enum { POINTS_WORTH_IDLING = 1 << 23 };
  bool has_total = false;
  for (const adf_write *w = request->writes; w < request->writes + request->write_count; w++)
    has_total |= !w->place && !request->kept.all;
  return has_total && !workspace->engine.executor->on_host &&
         !adf_takes_rewrite(workspace, adf_points(&workspace->waiting->box) >= POINTS_WORTH_IDLING);
}

static const adf_target *target_of(const fusion *f, int32_t store) {
  return &f->waiting->targets[adf_target_of(f->waiting, adf_output_at(f->waiting, store))];
}

static int stores_into(const fusion *f, const adf_data *version) {
  int count = 0;
  for (int32_t k = 0; k < adf_output_count(f->waiting); k++)
    count += target_of(f, k)->next == version;
  return count;
}

/* The waiting store that, at each point, writes the element of a read or a place; or ADF_NONE. */
static int32_t store_of(const fusion *f, const adf_data *version, adf_node *const *indices) {
  for (int32_t k = 0; k < adf_output_count(f->waiting); k++)
    if (target_of(f, k)->next == version &&
        adf_has_indices(f->waiting, &adf_output_at(f->waiting, k)->place, &f->request->axes,
                        indices))
      return k;
  return ADF_NONE;
}

/* An addition whose result is needed becomes an assignment, which cannot work in place. So it must
 * cover most of its array. */
static bool take_element(fusion *f, int32_t store) {
  if (store == ADF_NONE) return false;
  f->is_read[store] = true;
  return adf_output_at(f->waiting, store)->code == ADF_ASSIGN ||
         2 * adf_points(&f->waiting->box) >= target_of(f, store)->old->size;
}

/* The version between two stores must have no reader but the handle that both go to. */
static bool match_place(fusion *f, const adf_write *write) {
  const adf_data *between = write->place->data;
  const int stores = stores_into(f, between);
  if (stores == 0) return true;
  const int32_t store = store_of(f, between, write->place->operands);
  if (stores > 1 || store == ADF_NONE || between->readers > 1 || write->mask ||
      adf_writes_into(f->request, between) > 1 || write->code == ADF_RAISE)
    return false;
  f->is_replaced[store] = true;
  return write->code == ADF_ASSIGN || take_element(f, store);
}

/* Two modes may be used side by side on a tape, but not in one kernel. */
static bool match_mode(const fusion *f, uint64_t id, bool *shares_mode) {
  if (id == 0 || f->waiting->mode.id == 0) return true;
  *shares_mode = true;
  return adf_is_reverse(f->waiting->mode) ? adf_is_reverse((adf_mode){.id = id})
                                          : adf_mode_covers(f->waiting->mode, id);
}

static bool match_nodes(fusion *f, int32_t count, adf_node *const *nodes) {
  const adf_request *request = f->request;
  bool shares_mode = f->waiting->mode.id == 0, depends = false;
  for (int32_t k = 0; k < count; k++) {
    const adf_node *node = nodes[k];
    if (node->kind == ADF_NODE_SCALAR && !match_mode(f, node->scalar.id, &shares_mode))
      return false;
    if (node->kind != ADF_NODE_READ) continue;
    if (!match_mode(f, node->data->mode.id, &shares_mode)) return false;
    if (stores_into(f, node->data) == 0) continue;
    if (!take_element(f, store_of(f, node->data, node->operands))) return false;
    depends = true;
  }
  for (const adf_write *w = request->writes; w < request->writes + request->write_count; w++)
    if (w->place && (!match_place(f, w) || !match_mode(f, w->place->data->mode.id, &shares_mode)))
      return false;
  /* Independent stores share a launch, and a later request may depend on either. */
  return depends || (shares_mode && only_stores_pointwise(request));
}

/* The fused request */

enum { ROOTS_OF_A_WRITE = 2 + AD_MAX_RANK };

static void list_roots(const adf_request *request, adf_node **roots) {
  for (const adf_write *w = request->writes; w < request->writes + request->write_count; w++) {
    *roots++ = w->value;
    *roots++ = w->mask;
    for (int d = 0; d < AD_MAX_RANK; d++)
      *roots++ = w->place && d < w->place->count ? w->place->operands[d] : NULL;
  }
}

static adf_node *new_element(void *data, const adf_node *node, adf_node *const *operands) {
  const fusion *f = data;
  (void)operands;
  int32_t store = node->kind == ADF_NODE_READ ? store_of(f, node->data, node->operands) : ADF_NONE;
  return store == ADF_NONE ? NULL : f->elements[store];
}

/* Returns false if the store is not needed, since its version has been released or replaced. */
static bool revive_store(fusion *f, int32_t store, adf_write *write) {
  const adf_output *output = adf_output_at(f->waiting, store);
  const adf_target *target = target_of(f, store);
  *write = (adf_write){.code = (adf_code)output->code,
                       .value = f->revival.nodes[output->value],
                       .place = adf_revived_place(&f->revival, output),
                       .next = target->next};
  if (f->is_read[store] && write->code == ADF_ADD) {
    write->code = ADF_ASSIGN;
    write->value = ADF_NODE(f->workspace, add, write->place, write->value);
  }
  f->elements[store] = write->value;
  return target->next->readers > 0 && !f->is_replaced[store];
}

/* A write that replaces a waiting store goes from that store's old version to its own new one. */
static adf_write rebuilt_write(const fusion *f, adf_write write, adf_node *const *roots) {
  write.value = roots[0];
  write.mask = roots[1];
  if (!write.place) return write;
  adf_data *old = write.place->data;
  const int32_t store = store_of(f, old, write.place->operands);
  if (store != ADF_NONE) {
    if (write.code == ADF_ADD)
      write.value = ADF_NODE(f->workspace, add, f->elements[store], write.value);
    write.code = ADF_ASSIGN;
    old = target_of(f, store)->old;
  }
  write.place = adf_proven_read_node(f->workspace, write.place->array, old, roots + 2);
  return write;
}

static adf_kernel *capture_both(fusion *f, adf_node **roots, adf_write *writes) {
  const int own = f->request->write_count;
  adf_request both = *f->request;
  both.writes = writes;
  if (!adf_revive(&f->revival, f->waiting, &both.axes)) return NULL;
  uint32_t read_stores = 0;
  for (int32_t k = 0; k < adf_output_count(f->waiting); k++)
    if (revive_store(f, k, &writes[both.write_count]))
      read_stores |= (uint32_t)f->is_read[k] << both.write_count++;
  if (adf_substitute(f->workspace, own * ROOTS_OF_A_WRITE, roots, new_element, f))
    for (int k = 0; k < own; k++)
      writes[k] = rebuilt_write(f, f->request->writes[k], roots + (ptrdiff_t)k * ROOTS_OF_A_WRITE);
  adf_revival_end(&f->revival);
  adf_kernel *kernel = f->workspace->status == AD_OK ? adf_capture(f->workspace, &both) : NULL;
  if (kernel &&
      adf_takes_rewrite(f->workspace, adf_term_count(f->waiting) >= TERMS_OF_A_COSTLY_VALUE) &&
      !only_stores_pointwise(f->request))
    kernel->costly_stores = read_stores;
  return kernel;
}

static adf_kernel *fuse(fusion *f, adf_node **roots, adf_write *writes) {
  adf_workspace *workspace = f->workspace;
  int32_t count;
  list_roots(f->request, roots);
  adf_node **nodes =
      adf_nodes_under(workspace, f->request->write_count * ROOTS_OF_A_WRITE, roots, false, &count);
  const bool matches = workspace->status == AD_OK &&
                       adf_term_count(f->waiting) + count <= MOST_TERMS &&
                       match_nodes(f, count, nodes);
  /* Only copies of these are captured. */
  for (int32_t k = 0; k < count && matches; k++) nodes[k]->is_evaluated = true;
  adf_workspace_give(workspace, nodes);
  if (!matches) return NULL;

  const uint64_t first_serial = workspace->serials_used;
  adf_kernel *kernel = capture_both(f, roots, writes);
  adf_graph_release_since(workspace, first_serial);
  return kernel;
}

adf_kernel *adf_capture_fused(adf_workspace *workspace, const adf_request *request) {
  const adf_kernel *waiting = workspace->waiting;
  if (!waiting || workspace->status != AD_OK || request->write_count > MOST_STORES ||
      !has_same_box(waiting, &request->axes) || !may_fuse_here(workspace) ||
      !is_plain(request, adf_points(&waiting->box)) || would_idle_a_device(workspace, request) ||
      (workspace->is_replayed && !keeps_bits_in_replays(request)))
    return NULL;
  adf_node *roots[MOST_STORES * ROOTS_OF_A_WRITE];
  adf_write writes[2 * MOST_STORES];
  return fuse(&(fusion){.workspace = workspace, .request = request, .waiting = waiting}, roots,
              writes);
}
