// See judge.hpp.
#include "random/judge.hpp"

#include <cmath>
#include <cstring>
#include <sstream>

#include "random/ledger.hpp"

namespace random_programs {
namespace {

using std::string;
using std::to_string;

string Name(const Way &way) {
  const char *const forms[] = {"scalars", "scalars on the user's threads", "loops", "kernels",
                               "mixed forms"};
  const char *const modes[] = {"plain", "forward mode", "reverse mode"};
  return string(forms[static_cast<int>(way.form)]) + (way.checkpoints ? ", checkpointed, " : ", ") +
         (way.is_frugal ? "in the least budget, " : "") + (way.traces ? "traced, " : "") +
         (way.rewrites ? "rewritten, " : "") + modes[static_cast<int>(way.mode)] + ", " +
         way.executor + ", " + to_string(way.threads) + " thread(s)";
}

string ElementName(const Program &program, bool is_input, size_t number) {
  for (size_t k = 0; k < program.arrays.size(); k++) {
    const Array &array = program.arrays[k];
    if (is_input ? !array.IsActive() : !array.is_written) continue;
    if (number < array.values.size())
      return "element " + to_string(number) + " of a" + to_string(k);
    number -= array.values.size();
  }
  return "the cost";
}

bool Holds(const Bound &bound, double actual) {
  if (bound.verdict == Bound::kNonFinite) return !std::isfinite(actual);
  return bound.verdict >= Bound::kKink || actual == bound.value ||
         (std::isnan(actual) && std::isnan(bound.value)) ||
         std::fabs(actual - bound.value) <= bound.tolerance;
}

string Compare(const Program &program, const string &what, const Numbers &actual,
               const std::vector<Bound> &bounds, Verdicts &verdicts) {
  if (actual.size() != bounds.size()) return "the count of each " + what + " is wrong";
  verdicts.lists++;
  for (size_t k = 0; k < bounds.size(); k++) {
    const Bound &bound = bounds[k];
    verdicts.counts[bound.verdict]++;
    if (bound.verdict >= Bound::kLoose) verdicts.shares_skipped += 1.0 / Count(bounds);
    if (bound.verdict == Bound::kWithin && bound.size > 0) {
      verdicts.nonzero++;
      verdicts.tight += bound.tolerance <= 1e-12 * bound.size;
    }
    if (Holds(bound, actual[k])) continue;
    return "the " + what + " of " + ElementName(program, what == "adjoint", k) + " is " +
           Shortest(actual[k]) + ", not " +
           (bound.verdict == Bound::kNonFinite
                ? "infinite or NaN"
                : Shortest(bound.value) + " +- " + Shortest(bound.tolerance));
  }
  return "";
}

string CompareBits(const Numbers &actual, const Numbers &alone, Tally &tally) {
  for (size_t k = 0; k < actual.size(); k++, tally.same_bits++) {
    double x = actual[k], y = alone.at(k);
    if (std::isnan(x) ? !std::isnan(y) : x != y || std::signbit(x) != std::signbit(y))
      return "number " + to_string(k) + " is " + Shortest(x) + ", but " + Shortest(y) +
             " on one thread, or when interpreted";
  }
  return "";
}

Numbers CentralDifferences(const Program &program, Way way, double step, Tally &tally) {
  way.mode = Mode::kPlain, way.nudge = step;
  Numbers slopes = Run(program, way).values;
  way.nudge = -step;
  Numbers behind = Run(program, way).values;
  tally.runs += 2;
  for (size_t k = 0; k < slopes.size(); k++) slopes[k] = (slopes[k] - behind[k]) / (2 * step);
  return slopes;
}

// The library's tangents stand in for the oracle's, so this holds the library to its own values.
// Where a third derivative is huge, a second step shows by how much the first was too long.
string CompareDifferences(const Program &program, const Expected &expected, const Way &way,
                          const Numbers &tangents, Tally &tally) {
  Numbers slopes = CentralDifferences(program, way, kStep, tally), wider;
  std::vector<Bound> bounds = expected.differences;
  for (size_t k = 0; k < bounds.size(); k++) {
    bounds[k].value = tangents[k];
    if (Holds(bounds[k], slopes[k])) continue;
    if (wider.empty()) wider = CentralDifferences(program, way, 2 * kStep, tally);
    bounds[k].tolerance += std::fabs(wider[k] - slopes[k]);
  }
  return Compare(program, "central difference", slopes, bounds, tally.differences);
}

}  // namespace

string Tally::Table() const {
  std::ostringstream text;
  text << "programs " << programs << "\nruns " << runs << "\nsame_bits " << same_bits
       << "\nkind compared nonzero tight loose kink non_finite mean_share_skipped\n";
  for (auto [name, v] : {std::pair{"values", &values},
                         {"tangents", &tangents},
                         {"adjoints", &adjoints},
                         {"differences", &differences}})
    text << name << " " << v->Compared() << " " << v->nonzero << " " << v->tight << " "
         << v->counts[Bound::kLoose] << " " << v->counts[Bound::kKink] << " "
         << v->counts[Bound::kUnpromised] << " " << v->MeanShareSkipped() << "\n";
  return text.str();
}

// Small kernels have one tile, and waking threads takes longer than running them, so small programs
// take turns at the ways that use threads. All take turns at the slowest ways.
std::vector<Trial> TrialsOf(const Program &program, uint64_t seed, const char *compiler) {
  Stream stream(~seed);
  auto mode = [&] { return stream.Below(3) ? Mode::kReverse : Mode::kForward; };
  auto threaded = [&](Form form, Mode how, const char *executor, int64_t odds) -> Trial {
    int threads = 2 + static_cast<int>(stream.Below(3) * stream.Below(3));
    if (stream.Below(odds) > 0 && program.room < 1000) return {{form, how, executor}};
    return {{form, how, executor, threads},
            form == Form::kUserThreads ? Trial::kAgainstOracle : Trial::kSameBits};
  };
  std::vector<Trial> trials;
  if (compiler) {
    if (program.has_primitive && std::strcmp(compiler, "cuda") == 0) return {};
    trials = {threaded(Form::kKernel, Mode::kReverse, compiler, 1)};
    trials[0].way.checkpoints = program.steps > 1;
    if (stream.Below(3) == 0)
      trials.push_back(threaded(Form::kKernel, Mode::kForward, compiler, 1));
    return trials;
  }
  auto add = [&](int64_t odds, const Trial &trial) {
    if (stream.Below(odds) == 0) trials.push_back(trial);
  };
  add(program.room < 8192 ? 1 : 4, {{Form::kScalar, Mode::kForward}, Trial::kDifference});
  add(1, threaded(Form::kScalar, Mode::kReverse, "simd", 64));
  add(1, threaded(Form::kKernel, Mode::kReverse, "simd", 64));
  add(2, {{Form::kKernel, stream.Below(16) ? Mode::kForward : Mode::kPlain}});
  add(program.room < 1000 ? 4 : 8, {{Form::kKernel, mode(), "reference"}});
  add(1, threaded(Form::kLoop, mode(), "simd", 12));
  add(program.room < 1000 ? 12 : 3, threaded(Form::kUserThreads, Mode::kReverse, "simd", 1));
  if (program.statements.size() > 1) add(2, threaded(Form::kMixed, mode(), "simd", 16));
  Way traced = {Form::kMixed, Mode::kReverse};
  traced.traces = true, traced.checkpoints = program.steps > 1;
  add(16, {traced});
  for (Form form : {Form::kLoop, Form::kKernel, Form::kMixed}) {
    if (program.steps == 1) break;
    Trial trial = threaded(form, mode(), "simd", 8);
    trial.way.checkpoints = true;
    trial.way.is_frugal = program.room < 1000 && stream.Below(12) == 0;
    add(2, trial);
  }
  return trials;
}

string Judge(const Program &program, const Expected &expected, const Trial &trial, Tally &tally) {
  Outcome outcome = Run(program, trial.way);
  tally.runs++;
  string fault = outcome.error;
  if (fault.empty())
    fault = Compare(program, "value", outcome.values, expected.values, tally.values);
  if (fault.empty() && trial.way.mode == Mode::kForward)
    fault = Compare(program, "tangent", outcome.derivatives, expected.tangents, tally.tangents);
  if (fault.empty() && trial.way.mode == Mode::kReverse)
    fault = Compare(program, "adjoint", outcome.derivatives, expected.adjoints, tally.adjoints);
  if (fault.empty() && trial.kind == Trial::kDifference)
    fault = CompareDifferences(program, expected, trial.way, outcome.derivatives, tally);
  if (fault.empty() && trial.kind == Trial::kSameBits) {
    Way way = trial.way;
    way.threads = 1;
    if (std::strcmp(way.executor, "jit") == 0) way.executor = "simd";
    Outcome alone = Run(program, way);
    tally.runs++;
    fault = alone.error + CompareBits(outcome.values, alone.values, tally) +
            CompareBits(outcome.derivatives, alone.derivatives, tally);
  }
  return fault.empty() ? fault : Name(trial.way) + ": " + fault;
}

string TrySeed(uint64_t seed, Style style, const char *compiler, Tally &tally,
               double seconds_to_reduce) {
  Choices choices(seed);
  Program program = Write(choices, style);
  Expected expected = Predict(program);
  tally.programs++;
  Stream coin(seed * 3 + 1);
  for (Trial trial : TrialsOf(program, seed, compiler)) {
    trial.way.rewrites = coin.Below(2) == 0;
    string fault = Judge(program, expected, trial, tally);
    if (fault.empty()) continue;
    Tree tree;
    Choices again(seed, &tree);
    Write(again, style);
    auto fails = [&](const Tree &edited, Tree &used) {
      Choices replay(edited, &used);
      Program smaller = Write(replay, style);
      Tally ignored;
      return !Judge(smaller, Predict(smaller), trial, ignored).empty();
    };
    tree = Reduce(tree, fails, seconds_to_reduce);
    Choices replay(tree, nullptr);
    Program reduced = Write(replay, style);
    Tally ignored;
    return "seed " + to_string(seed) + ": " + fault +
           "\nreduced: " + Judge(reduced, Predict(reduced), trial, ignored) + "\n" +
           Describe(reduced);
  }
  return "";
}

}  // namespace random_programs
