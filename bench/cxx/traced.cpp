// The workloads of loop_bodies.hpp as traced loops.
#include "loop_bodies.hpp"
#include "traced_machine.hpp"

namespace {

using models = loop_bodies::models<loop_bodies::traced_machine>;

#define ENTRY(name) loop_bodies::traced_entry<&models::name##_model>(#name),
const form_entry entries[] = {PARALLEL_WORKLOADS(ENTRY){}};

}  // namespace

extern "C" const form traced_form = {"traced", entries, true, true, false, nullptr};
