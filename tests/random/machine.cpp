// Makes a program's inputs, runs its steps, whole or checkpointed, and collects its results.
#include "random/machine.hpp"

#include <omp.h>

#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "random/oracle.hpp"
#include "support/tape.hpp"

namespace random_programs {

ad_shape Memory::Shape(int array) const {
  const Integers &extents = program.arrays[array].extents;
  ad_shape shape = {};
  shape.rank = Count(extents);
  std::copy(extents.begin(), extents.end(), shape.extents);
  return shape;
}

Reals &Memory::Unpacked(int array) {
  scalars[array].resize(program.arrays[array].values.size());
  if (!has_scalars_[array]) Check(ad_array_unpack(handles_[array], scalars[array].data()));
  has_scalars_[array] = true;
  return scalars[array];
}

ad_array Memory::Packed(int array) {
  if (handles_[array].id == 0)
    handles_[array] = ad_array_pack(tape, Shape(array), scalars[array].data());
  return handles_[array];
}

void Memory::Replace(int array, Reals elements) {
  scalars[array] = std::move(elements);
  handles_[array] = {};
  has_scalars_[array] = true;
}

void Memory::Replace(int array, ad_array handle, bool releases_old) {
  if (releases_old && handles_[array].id != 0) Check(ad_array_release(handles_[array]));
  handles_[array] = handle;
  has_scalars_[array] = false;
}

namespace {

// A tape serves one program after another, as it would serve a user's iterations.
ad_tape *TapeFor(const Way &way) {
  static std::map<std::tuple<std::string, int, bool, bool>, Tape> tapes;
  ad_tape_options options = {};
  options.size = sizeof options, options.threads = way.threads, options.executor = way.executor;
  options.trace_origins = options.check_borrowed = way.traces;
  return tapes.try_emplace({way.executor, way.threads, way.traces, way.rewrites}, options)
      .first->second;
}

class Machine {
 public:
  Machine(const Program &program, const Way &way, size_t budget)
      : budget_(budget),
        program_(program),
        way_(way),
        memory_(program, TapeFor(way), maps_),
        inputs_(program.arrays.size()) {}

  Machine(const Machine &) = delete;
  Machine &operator=(const Machine &) = delete;
  ~Machine() {
    for (ad_array map : maps_) ad_array_release(map);
  }

  // Unless `given` is null, the active arrays take their elements from there.
  Reals Outputs(const ad_real *given) {
    omp_set_num_threads(way_.threads);
    if (way_.form >= Form::kKernel)
      for (const Integers &map : program_.maps) AddMap(map);
    for (int k = 0; k < Count(program_.arrays); k++) {
      if (given && program_.arrays[k].IsActive()) {
        const ad_real *first = std::exchange(given, given + program_.arrays[k].values.size());
        memory_.Replace(k, Reals(first, given));
      } else {
        AddInput(k);
      }
    }
    ad_real cost = ad_constant(0);
    if (way_.checkpoints)
      cost = RunCheckpointed();
    else
      for (int step = 0; step < program_.steps; step++) cost = (ad_add)(cost, RunStep(memory_));

    Reals outputs;
    for (int k = 0; k < Count(program_.arrays); k++)
      if (program_.arrays[k].is_written)
        for (ad_real x : memory_.Unpacked(k)) outputs.push_back(x);
    outputs.push_back(cost);
    return outputs;
  }

  Outcome Run() {
    const Reals outputs = Outputs(nullptr);
    Outcome outcome;
    for (ad_real x : outputs) {
      memory_.Check(ad_real_status(x));
      outcome.values.push_back(ad_value(x));
      if (way_.mode == Mode::kForward) outcome.derivatives.push_back(ad_tangent(x));
    }
    if (way_.mode == Mode::kReverse) outcome.derivatives = Sweep(outputs);
    outcome.status = memory_.status;
    if (memory_.status != AD_OK || *ad_tape_message(memory_.tape))
      outcome.error =
          ad_status_name(memory_.status) + (": " + std::string(ad_tape_message(memory_.tape)));
    for (ad_array map : std::exchange(maps_, {})) ad_array_release(map);
    ad_tape_reset(memory_.tape);
    return outcome;
  }

 private:
  // The user's side of an input: its scalars, or its buffers and the offset of each element.
  struct Input {
    Reals scalars;
    Numbers values, tangents, gradient;
    Integers offsets;
  };

  void AddMap(const Integers &map) {
    std::vector<int32_t> narrow(map.begin(), map.end());
    maps_.push_back(map.size() % 2
                        ? ad_array_int32(memory_.tape, ad_shape(Count(map)), narrow.data())
                        : ad_array_int64(memory_.tape, ad_shape(Count(map)), map.data()));
  }

  double Value(const Array &array, size_t k) const {
    return array.IsActive() && way_.nudge != 0 ? array.values[k] + way_.nudge * array.tangents[k]
                                               : array.values[k];
  }

  bool IsScalars(int array) const {
    return way_.form < Form::kKernel || program_.arrays[array].origin == Array::kScalars;
  }

  void AddInput(int number) {
    const Array &array = program_.arrays[number];
    Mode mode = array.IsActive() ? way_.mode : Mode::kPlain;
    if (!IsScalars(number)) return memory_.Replace(number, MakeArray(number, mode));
    Reals &x = inputs_[number].scalars;
    for (size_t k = 0; k < array.values.size(); k++)
      x.push_back(mode == Mode::kForward ? ad_dual(array.values[k], array.tangents[k])
                                         : ad_constant(Value(array, k)));
    if (mode == Mode::kReverse && array.origin == Array::kBorrowed)
      memory_.Check(ad_inputs(memory_.tape, Count(x), array.values.data(), x.data()));
    else if (mode == Mode::kReverse)
      for (ad_real &input : x) input = ad_input(memory_.tape, ad_value(input));
    memory_.Replace(number, x);
  }

  ad_array MakeArray(int number, Mode mode) {
    const Array &array = program_.arrays[number];
    Input &input = inputs_[number];
    ad_shape shape = memory_.Shape(number);
    if (array.origin == Array::kResult) return ad_array_filled(memory_.tape, shape, 0);
    int64_t room = 1, origin = 0;
    for (int k = 0; k < shape.rank; k++) {
      int d = array.layout == Array::kColumnMajor ? k : shape.rank - 1 - k;
      shape.strides[d] = array.layout == Array::kBackwards ? -room : room;
      room *= shape.extents[d] + (array.layout == Array::kPadded);
    }
    if (array.layout == Array::kBackwards) origin = room - 1;
    input.values = input.tangents = input.gradient = Numbers(room, NAN);
    for (int64_t k = 0; k < Count(array.values); k++) {
      int64_t &offset = input.offsets.emplace_back(origin), rest = k;
      for (int d = shape.rank - 1; d >= 0; rest /= shape.extents[d--])
        offset += rest % shape.extents[d] * shape.strides[d];
      input.values[offset] = Value(array, k);
      input.tangents[offset] = array.tangents[k];
    }
    if (array.layout == Array::kDense) shape = memory_.Shape(number);
    const double *values = &input.values[origin];
    double *gradient = mode == Mode::kReverse ? &input.gradient[origin] : nullptr;
    if (mode == Mode::kForward)
      return ad_array_dual(memory_.tape, shape, values, &input.tangents[origin]);
    if (array.origin == Array::kBorrowed)
      return ad_array_borrow(memory_.tape, shape, values, gradient);
    ad_array copy = ad_array_input(memory_.tape, shape, values, gradient);
    input.values.assign(room, NAN);
    return copy;
  }

  // Gives the step's term of the cost.
  ad_real RunStep(Memory &memory) const {
    for (const Statement &statement : program_.statements) {
      Form form = way_.form == Form::kMixed ? statement.form : way_.form;
      if (form == Form::kKernel)
        RunAsKernels(memory, statement);
      else
        RunOnScalars(memory, statement, form, way_.threads);
    }
    const Reals &last = memory.Unpacked(program_.CostArray());
    return last.empty() ? ad_constant(0) : last[0];
  }

  // Written arrays are the state, and the others the parameters.
  template <class Visit>
  void ForEachBuffer(const ad_buffer *state, const ad_buffer *parameters,
                     const Visit &visit) const {
    for (int k = 0; k < Count(program_.arrays); k++)
      visit(k, program_.arrays[k].is_written ? *state++ : *parameters++);
  }

  void Load(Memory &memory, const ad_buffer *state, const ad_buffer *parameters) const {
    ForEachBuffer(state, parameters, [&](int k, const ad_buffer &buffer) {
      if (IsScalars(k))
        memory.Replace(k, Reals(buffer.scalars, buffer.scalars + buffer.count));
      else
        memory.Replace(k, *buffer.arrays);
    });
  }

  static ad_status CheckpointedStep(ad_step *step, void *data) {
    const Machine &m = *static_cast<const Machine *>(data);
    Memory memory(m.program_, step->tape, m.maps_);
    m.Load(memory, step->state, step->parameters);
    step->cost = m.RunStep(memory);
    step->done = step->number + 1 == m.program_.steps;
    m.ForEachBuffer(step->state, step->parameters, [&](int k, const ad_buffer &buffer) {
      if (!m.program_.arrays[k].is_written) return;
      if (m.IsScalars(k))
        std::copy_n(memory.Unpacked(k).begin(), buffer.count, buffer.scalars);
      else
        *buffer.arrays = memory.Packed(k);
    });
    return memory.status;
  }

  ad_real RunCheckpointed() {
    std::vector<ad_array> handles(program_.arrays.size());
    std::vector<ad_buffer> state, parameters;
    for (int k = 0; k < Count(program_.arrays); k++) {
      if (!IsScalars(k)) handles[k] = memory_.Packed(k);
      (program_.arrays[k].is_written ? state : parameters)
          .push_back(IsScalars(k)
                         ? ad_buffer_scalars(Count(memory_.scalars[k]), memory_.scalars[k].data())
                         : ad_buffer_arrays(1, &handles[k]));
    }
    ad_time_loop loop = {};
    loop.size = sizeof loop, loop.step = CheckpointedStep, loop.budget = budget_;
    loop.state_count = Count(state), loop.state = state.data();
    loop.parameter_count = Count(parameters), loop.parameters = parameters.data();
    ad_real cost;
    memory_.Check(ad_checkpoint_loop(memory_.tape, &loop, &cost, nullptr, this));
    Load(memory_, state.data(), parameters.data());
    return cost;
  }

  // Some tapes are first swept with other seeds, which must leave no trace.
  Numbers Sweep(const Reals &outputs) {
    Numbers seeds = SeedsOf(program_), ones(seeds.size(), 1), gradient;
    if (program_.expressions.size() % 4 == 0)
      memory_.Check(ad_backward_seeded(memory_.tape, Count(ones), outputs.data(), ones.data()));
    memory_.Check(ad_backward_seeded(memory_.tape, Count(seeds), outputs.data(), seeds.data()));
    for (size_t k = 0; k < inputs_.size(); k++) {
      if (!program_.arrays[k].IsActive()) continue;
      for (ad_real x : inputs_[k].scalars) gradient.push_back(ad_adjoint(memory_.tape, x));
      for (int64_t offset : inputs_[k].offsets) gradient.push_back(inputs_[k].gradient[offset]);
    }
    return gradient;
  }

  size_t budget_;
  const Program &program_;
  const Way &way_;
  std::vector<ad_array> maps_;
  Memory memory_;
  std::vector<Input> inputs_;
};

}  // namespace

ad_tape *Subject::tape() const { return TapeFor(way_); }

void Subject::Results(ad_tape *, int64_t, const ad_real *x, int64_t m, ad_real *y, void *subject) {
  Subject &s = *static_cast<Subject *>(subject);
  const auto machine = std::make_shared<Machine>(s.program_, s.way_, size_t{1} << 30);
  s.machine_ = machine;
  std::copy_n(machine->Outputs(x).begin(), m, y);
}

ad_real Subject::WeightedSum(ad_tape *tape, int64_t n, const ad_real *x, void *subject) {
  const Numbers seeds = SeedsOf(static_cast<Subject *>(subject)->program_);
  Reals y(seeds.size());
  Results(tape, n, x, Count(y), y.data(), subject);
  for (size_t k = 0; k < y.size(); k++) y[k] = (ad_mul)(ad_constant(seeds[k]), y[k]);
  return ad_reduce(AD_SUM, Count(y), y.data());
}

Outcome Run(const Program &program, const Way &way) {
  setenv("ADFOLD_REWRITES", way.rewrites ? "always" : "", 1);
  size_t too_few = 1 << 12, enough = size_t{1} << 30;
  Outcome outcome = Machine(program, way, enough).Run();
  while (way.is_frugal && outcome.status == AD_OK && enough - too_few > 256) {
    auto budget = static_cast<size_t>(std::sqrt(too_few * enough));
    Outcome tighter = Machine(program, way, budget).Run();
    (tighter.status == AD_ERROR_MEMORY ? too_few : enough) = budget;
    if (tighter.status != AD_ERROR_MEMORY) outcome = std::move(tighter);
  }
  return outcome;
}

}  // namespace random_programs
