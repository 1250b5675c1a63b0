/* Turns a function's terms and outputs into a plan and its prologue. */
#include <stdatomic.h>
#include <string.h>

#include "math/operations.h"
#include "plan/lowering/values.h"

int32_t adf_instruction_of(adf_lowering *l, adf_value value) {
  if (value.place != ADF_IN_PROLOGUE) return value.place ? value.number : ADF_NONE;
  const adf_term *term = adf_built(&l->prologue, value.number);
  return term->kind == ADF_TERM_LITERAL ? adf_literal(&l->plan, term->literal)
                                        : adf_unknown_number(&l->plan, value.number);
}

adf_value adf_apply(adf_lowering *l, int operation, const adf_value *operands) {
  enum { MOST_OPERANDS = 3 };
  int count = adf_operation_at(operation)->operands;
  bool is_uniform = true;
  int32_t x[MOST_OPERANDS] = {0};
  for (int k = 0; k < count && k < MOST_OPERANDS; k++)
    is_uniform &= operands[k].place == ADF_IN_PROLOGUE;
  for (int k = 0; k < count && k < MOST_OPERANDS; k++)
    x[k] = is_uniform ? operands[k].number : adf_instruction_of(l, operands[k]);
  if (is_uniform)
    return (adf_value){ADF_IN_PROLOGUE, adf_build_operation(&l->prologue, operation, x)};
  return (adf_value){ADF_IN_PLAN, adf_operate(&l->plan, operation, x)};
}

static int32_t instruction_of_term(adf_lowering *l, int32_t term) {
  return term == ADF_NONE ? ADF_NONE : adf_instruction_of(l, l->values[term]);
}

static int32_t lower_call(adf_lowering *l, const adf_term *call, const adf_binding *binding) {
  int32_t operands[AD_MAX_OPERANDS];
  for (int k = 0; k < call->count; k++) operands[k] = instruction_of_term(l, call->operands[k]);
  return adf_call(&l->plan, &binding->primitives[call->detail],
                  call->partial ? call->partial - 1 : ADF_NONE, operands);
}

static adf_value lower_term(adf_lowering *l, const adf_term *term, const adf_binding *binding) {
  adf_value x[AD_MAX_OPERANDS] = {0};
  for (int k = 0; k < term->count; k++) x[k] = l->values[term->operands[k]];
  switch (term->kind) {
    case ADF_TERM_AXIS:
      return (adf_value){ADF_IN_PLAN, adf_counter(&l->plan, term->detail)};
    case ADF_TERM_READ: {
      adf_access access;
      int32_t address = adf_lower_access(l, term, &access);
      return (adf_value){ADF_IN_PLAN, adf_load(&l->plan, &access, address)};
    }
    case ADF_TERM_WRAP: {
      adf_value turns = ADF_APPLY(l, floor, ADF_APPLY(l, div, x[0], x[1]));
      return ADF_APPLY(l, sub, x[0], ADF_APPLY(l, mul, turns, x[1]));
    }
    case ADF_TERM_CALL:
      return (adf_value){ADF_IN_PLAN, lower_call(l, term, binding)};
    case ADF_TERM_OPERATION:
      return adf_apply(l, term->detail, x);
    default:
      return adf_uniform_value(l, *term);
  }
}

static void lower_output(adf_lowering *l, const adf_output *output) {
  adf_code code = (adf_code)output->code;
  int32_t value = instruction_of_term(l, output->value);
  int32_t mask = instruction_of_term(l, output->mask);
  if (adf_writes_total(output)) {
    adf_add_total(&l->plan, code, value, mask);
    return;
  }
  adf_access access;
  int32_t address = adf_lower_access(l, &output->place, &access);
  adf_store(&l->plan, code, &access, address, value, mask);
}

/* `counts` has room for each array. */
static void count_stores(adf_lowering *l, int32_t *counts) {
  memset(counts, 0, (size_t)l->function->signature.array_count * sizeof *counts);
  for (int pass = 0; pass < 2; pass++) {
    for (int32_t k = 0; k < l->plan.instructions.count; k++) {
      const adf_instruction *i = adf_instruction_at(&l->plan, k);
      if (!adf_is_store(i)) continue;
      adf_access_source *source = &l->accesses[i->detail];
      if (pass == 0)
        source->is_first_store = counts[source->array]++ == 0;
      else
        source->is_only_store = counts[source->array] == 1 && i->code == ADF_ADD;
    }
  }
}

static void lower_body(adf_lowering *l, const adf_binding *binding) {
  const adf_signature *s = &l->function->signature;
  for (int32_t k = 0; k < s->term_count; k++)
    l->values[k] = lower_term(l, &l->function->terms[k], binding);
  l->plan.order = s->order;
  l->plan.ragged_axis = s->ragged_axis;
  l->plan.ragged_first = instruction_of_term(l, s->ragged_first);
  l->plan.ragged_last = instruction_of_term(l, s->ragged_last);
  l->plan.live = instruction_of_term(l, s->live);
  for (int32_t k = 0; k < s->output_count; k++) lower_output(l, &l->function->outputs[k]);
}

/* Hands out the parts of one piece. With a null start it only measures them. */
typedef struct {
  char *start;
  size_t bytes;
} layout;

static void *place(layout *piece, const void *contents, int32_t count, size_t size) {
  size_t bytes = (size_t)count * size;
  char *part = piece->start ? piece->start + piece->bytes : NULL;
  piece->bytes += (bytes + sizeof(double) - 1) / sizeof(double) * sizeof(double);
  return part && contents && bytes > 0 ? memcpy(part, contents, bytes) : part;
}

static adf_set placed_set(layout *piece, const adf_set *set) {
  return (adf_set){.pool = set->pool,
                   .record_size = set->record_size,
                   .records = place(piece, set->records, set->count, set->record_size),
                   .count = set->count};
}

static adf_lowered lay_out(layout *piece, adf_lowered draft, int32_t calls) {
  const adf_plan *plan = &draft.plan;
  place(piece, NULL, 1, sizeof draft);
  draft.plan.instructions = placed_set(piece, &plan->instructions);
  draft.plan.accesses = placed_set(piece, &plan->accesses);
  draft.prologue = place(piece, draft.prologue, draft.prologue_count, sizeof(adf_term));
  draft.uniforms = place(piece, NULL, draft.prologue_count, sizeof(double));
  draft.accesses = place(piece, draft.accesses, plan->accesses.count, sizeof(adf_access_source));
  draft.total_slots = place(piece, NULL, plan->total_count, sizeof(int32_t));
  draft.primitive_slots = place(piece, NULL, calls, sizeof(int32_t));
  return draft;
}

static adf_lowered *keep(adf_pool *home, const adf_lowered *draft, const adf_function *function,
                         const adf_binding *binding) {
  static _Atomic uint64_t plans_kept;
  const adf_plan *plan = &draft->plan;
  int32_t calls = 0, totals = 0;
  for (int32_t k = 0; k < plan->instructions.count; k++)
    calls += adf_instruction_at(plan, k)->code == ADF_CALL;
  layout measured = {0};
  lay_out(&measured, *draft, calls);
  adf_lowered *kept = adf_take(home, measured.bytes, 1);
  if (!kept) return NULL;
  *kept = lay_out(&(layout){(char *)kept, 0}, *draft, calls);
  kept->plan.identity = ++plans_kept;

  for (int32_t k = 0; k < function->signature.output_count; k++)
    if (adf_writes_total(&function->outputs[k]))
      kept->total_slots[totals++] = function->outputs[k].place.detail;
  for (int32_t k = 0, call = 0; k < plan->instructions.count; k++) {
    const adf_instruction *i = adf_instruction_at(plan, k);
    if (i->code == ADF_CALL)
      kept->primitive_slots[call++] = (int32_t)(i->primitive - binding->primitives);
  }
  return kept;
}

static adf_lowered *finish(adf_lowering *l, adf_pool *home, const adf_binding *binding) {
  adf_pool *pool = l->plan.instructions.pool;
  int32_t *counts = adf_take(pool, (size_t)l->function->signature.array_count, sizeof *counts);
  double *uniforms = adf_take(pool, (size_t)l->prologue.terms.count, sizeof *uniforms);
  adf_lowered *kept = NULL;
  if (counts && uniforms && !l->plan.out_of_memory && !l->prologue.out_of_memory) {
    count_stores(l, counts);
    adf_lowered draft = {.plan = l->plan,
                         .prologue_count = l->prologue.terms.count,
                         .prologue = l->prologue.terms.records,
                         .uniforms = uniforms,
                         .accesses = l->accesses};
    adf_specialise(&draft, binding);
    adf_plan_end(&draft.plan);
    l->plan = draft.plan;
    if (!l->plan.out_of_memory) kept = keep(home, &draft, l->function, binding);
  }
  adf_give(pool, counts);
  adf_give(pool, uniforms);
  return kept;
}

adf_lowered *adf_lower(adf_pool *home, adf_pool *pool, const adf_function *function,
                       const adf_binding *binding) {
  const adf_signature *s = &function->signature;
  adf_lowering l = {.function = function};
  if (!adf_builder_begin(&l.prologue, pool, &(adf_signature){0})) return NULL;
  size_t accesses = (size_t)s->output_count;
  for (int32_t k = 0; k < s->term_count; k++) accesses += function->terms[k].kind == ADF_TERM_READ;
  l.values = adf_take(pool, (size_t)s->term_count, sizeof *l.values);
  l.accesses = adf_take(pool, accesses, sizeof *l.accesses);
  adf_lowered *lowered = NULL;
  if (adf_plan_begin(&l.plan, pool, &binding->box) && l.values && l.accesses) {
    lower_body(&l, binding);
    lowered = finish(&l, home, binding);
  }
  adf_plan_free(&l.plan);
  adf_builder_free(&l.prologue);
  adf_give(pool, l.values);
  adf_give(pool, l.accesses);
  if (lowered) adf_bind(lowered, binding);
  return lowered;
}
