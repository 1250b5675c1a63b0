/* Explores the paths of a body, depth first. Each path is a fresh call of the body, which repeats
 * the decisions of the last one up to a fork and then takes the other arm. Paths are never joined
 * early, since the body's plain state cannot be seen: only their effects are merged. */
#ifndef ADFOLD_TRACE_PATHS_H
#define ADFOLD_TRACE_PATHS_H

#include "tape/base/mix.h"
#include "trace/tracer.h"

/* What a scope runs for each path, and what it makes of the merged effects. The first calls the
 * user's function and gives each of its values to adf_add_result. The second turns those values,
 * merged, into the scope's results. Its effects start at `first_effect`. */
typedef struct adf_exploration {
  adf_symbol *axis;
  bool is_function;
  int count;
  void (*run)(adf_tracer *t, const struct adf_exploration *self);
  void (*finish)(adf_tracer *t, const struct adf_exploration *self, size_t first_effect,
                 adf_symbol **values);
} adf_exploration;

/* Explores a scope inside the current one, and appends its effects to the path in hand. Sets the
 * results, which are unknown if the tracing is given up. */
void adf_explore(adf_tracer *t, const adf_exploration *exploration, adf_symbol **results);

/* Logs something that the body has made, which a replay must make again. Returns it. */
adf_symbol *adf_log(adf_tracer *t, adf_symbol *s);

/* Most calls of a hook repeat an earlier run's with the very same arguments, and so need no symbol
 * to be looked up. A hook hashes its arguments, and tries to recall the result. If it must build
 * that, it logs it with the call. */
typedef struct adf_call {
  uint64_t hash;
  size_t position, effect_count;
} adf_call;

static inline adf_call adf_begin_call(const adf_tracer *t, uint64_t hash) {
  return (adf_call){adf_digest_word(hash, 0) | 1, t->scope->position, t->effects.count};
}

static inline uint64_t adf_hash_index(uint64_t hash, ad_index index) {
  return adf_digest_word(adf_digest_word(hash, index.id), (uint64_t)index.offset);
}

/* The logged result, or null. */
static inline adf_symbol *adf_recall(adf_tracer *t, adf_call call) {
  if (call.position >= t->log.count || t->log.at[call.position].call != call.hash) return NULL;
  adf_symbol *s = t->log.at[t->scope->position++].symbol;
  t->scope->hash = adf_digest_word(t->scope->hash, s->hash);
  t->work++;
  return s;
}

adf_symbol *adf_log_call(adf_tracer *t, adf_call call, adf_symbol *s);

/* The symbol for a scalar with a derivative, which the body may have computed anew in this run. */
adf_symbol *adf_log_scalar(adf_tracer *t, ad_real x);

/* Adds an effect at the current scope and stage, with no mask. */
adf_effect *adf_add_effect(adf_tracer *t, adf_effect_kind kind, adf_symbol *site,
                           adf_symbol *value);
void adf_add_result(adf_tracer *t, int number, adf_symbol *value);

/* Ends the path in hand with a failure, after which nothing that the body does counts. */
void adf_end_path(adf_tracer *t, adf_effect_kind kind, adf_symbol *site);

/* Whether a condition holds on this path, which forks unless that is known. */
bool adf_decide(adf_tracer *t, adf_symbol *condition, adf_source_line where);

/* The value of an index on this path, which forks for each. False gives the tracing up. */
bool adf_choose_value(adf_tracer *t, adf_symbol *index, adf_source_line where, double *value);

/* The conjunction of the decisions that lead here. */
adf_symbol *adf_path_condition(adf_tracer *t);

/* Gives the tracing up, and names the lines that multiply its paths. */
void adf_abandon_as_too_large(adf_tracer *t);

#endif
