// The oracle's operations. An operation is evaluated again around its operands, far beyond their
// errors. That bounds the errors of its value and partials, and finds a kink, a jump or a pole
// without knowing where any operation has one.
#include "random/ledger.hpp"

#include <cstring>

namespace random_programs {
namespace {

constexpr double kMargin = 1024;  // of a probe, over the error
// Beyond these, a product may overflow or underflow in one order and not in another.
constexpr double kTiny = 1e-100, kHugeValue = 1e60, kHugePartial = 1e30;

uint64_t Bits(double x) {
  uint64_t bits = 0;
  std::memcpy(&bits, &x, sizeof bits);
  return bits;
}

double Gap(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a - b) ? std::fabs(a - b) : HUGE_VAL;
}

bool IsJump(double gap, double beside) {
  return gap > 1e-3 * (1 + (std::isfinite(beside) ? std::fabs(beside) : 0));
}

// How far the value and the partials go. Equality and zero are tried where they are within reach.
// Forms need not agree on the sign of a zero, so both are tried.
Local Probe(const Operation &f, const Triple &x, const Triple &radii, const Local &here) {
  Local total = {};
  for (int k = 0; k < f.operands; k++) {
    Local most = {};
    auto visit = [&](double operand) {
      Triple moved = x;
      moved[k] = operand;
      Local there = f.textbook(moved[0], moved[1], moved[2]);
      most.value = std::max(most.value, Gap(there.value, here.value));
      for (int n = 0; n < f.operands; n++)
        most.partials[n] = std::max(most.partials[n], Gap(there.partials[n], here.partials[n]));
    };
    if (radii[k] > 0) visit(x[k] + radii[k]), visit(x[k] - radii[k]);
    if (std::fabs(x[k]) <= radii[k]) visit(0.0), visit(-0.0);
    if (k < 2 && radii[k] > 0 && std::fabs(x[0] - x[1]) <= radii[k]) visit(x[1 - k]);
    if (k == 1 && std::isnan(x[k]) && std::strcmp(f.name, "copysign") == 0) visit(-x[k]);
    total.value += most.value;
    for (int n = 0; n < f.operands; n++) total.partials[n] += most.partials[n];
  }
  if (total.value == 0 && radii[0] > 0 && radii[1] > 0)  // a product of two zeros, say
    total.value += Gap(f.textbook(x[0] + radii[0], x[1] + radii[1], 0).value, here.value);
  return total;
}

bool IsRough(const Local &spread, const Local &here) {
  bool is_rough = IsJump(spread.value, here.value);
  for (int k = 0; k < 3; k++) is_rough |= IsJump(spread.partials[k], here.partials[k]);
  return is_rough;
}

}  // namespace

void PathSum::Add(const PathSum &from, const Edge &edge) {
  if (from.paths == 0 || (edge.partial == 0 && edge.error == 0)) return;
  double magnitude = std::fabs(edge.partial);
  bool may_be_zero = std::isinf(edge.error) || magnitude < 2 * edge.error + kTiny;
  value += edge.partial * from.value;
  size += magnitude * from.size;
  error += magnitude * from.error + edge.error * (from.size + from.error) + DBL_EPSILON * size;
  paths = std::min(paths + from.paths + may_be_zero, 1 << 20);
}

int Ledger::Add(Entry entry) {
  bool is_huge = std::isfinite(entry.value) && std::fabs(entry.value) > kHugeValue;
  if (is_huge || std::isnan(entry.error)) entry.error = HUGE_VAL;
  if ((entry.value != 0 || entry.error > 0) && std::fabs(entry.value) < kTiny)
    entry.error = std::max(entry.error, kTiny);
  if (entry.error == 0) entry.identity = Bits(entry.value);
  if (entry.identity == 0) entry.identity = Mix(entries_.size());
  entry.noise = entry.moves * DBL_EPSILON * std::fabs(entry.value);
  for (int k = 0; k < entry.edge_count; k++) {
    const Entry &from = entries_[entry.edges[k].from];
    entry.tangent.Add(from.tangent, entry.edges[k]);
    if (from.moves && entry.edges[k].partial != 0)
      entry.noise += std::fabs(entry.edges[k].partial) * from.noise;
  }
  entries_.push_back(entry);
  return Count(entries_) - 1;
}

int Ledger::Constant(double value) { return Add({value}); }

int Ledger::Input(double value, double tangent) {
  return Add({value, 0, 0, {tangent, std::fabs(tangent), 0, tangent != 0}, 0, true});
}

int Ledger::Undecided(const std::vector<int> &operands) {
  Entry entry = {NAN, HUGE_VAL, 0, {}, 0, true, true};
  for (int x : operands) entry.edges[entry.edge_count++] = {x, 1, HUGE_VAL};
  return Add(entry);
}

int Ledger::Kinked(int x, bool is_kinked) {
  if (!is_kinked || entries_[x].is_kinked) return x;
  const Entry &from = entries_[x];
  return Add({from.value, from.error, from.identity, {}, 0, true, true, 1, {{x, 1, 0}}});
}

double Ledger::Decide(int x) {
  is_undecided |= entries_[x].error > 0;
  index_is_kinked |= entries_[x].is_kinked;
  return entries_[x].value;
}

int Ledger::Select(const std::array<int, 3> &x) {
  const Entry &test = entries_[x[0]];
  if (test.error > 0 && !(std::fabs(test.value) > kMargin * test.error))
    return Undecided({x[1], x[2]});
  return Kinked(x[test.value != 0 ? 1 : 2],
                test.is_kinked || (test.moves && !(std::fabs(test.value) > Reach(test))));
}

int Ledger::Apply(const Operation &f, const std::array<int, 3> &x, int serial) {
  static const Operation &select = Named("select");
  if (&f == &select) return Select(x);
  Entry z = {0, 0, Mix(statement_ << 32 | serial), {}, 0, false, f.kind == Operation::kControl};
  Triple values = {}, radii = {}, reaches = {};
  bool is_finite = true;
  for (int k = 0; k < f.operands; k++) {
    const Entry &operand = entries_[x[k]];
    if (std::isinf(operand.error))
      return Undecided({x.begin(), x.begin() + (f.kind == Operation::kStep ? 0 : f.operands)});
    values[k] = operand.value, radii[k] = kMargin * operand.error, reaches[k] = Reach(operand);
    z.identity = Mix(z.identity + operand.identity);
    z.is_kinked |= operand.is_kinked || !(reaches[k] < 1e-3);
    z.moves |= operand.moves && f.kind != Operation::kStep;
    is_finite &= std::isfinite(operand.value);
  }
  if (serial < 0) z.identity = 0;

  Local here = f.textbook(values[0], values[1], values[2]), spread = Probe(f, values, radii, here);
  z.is_kinked = z.is_kinked || IsRough(Probe(f, values, reaches, here), here);
  z.value = here.value;
  double magnitude = std::isfinite(z.value) ? std::fabs(z.value) : 0;
  double units = f.kind == Operation::kLibm ? 4 : f.kind == Operation::kGamma ? 32 : 0;
  double least = f.kind == Operation::kGamma ? 1 : 0;
  z.error = spread.value / (IsRough(spread, here) ? 1 : kMargin);
  z.error += DBL_EPSILON * (units + (spread.value > 0 || reassociates_)) * magnitude;
  if (std::isfinite(z.value)) z.error += DBL_EPSILON * units * least;
  if (reassociates_ && std::fabs(here.partials[0] * here.partials[1]) == 1)
    z.error += DBL_EPSILON * (std::fabs(values[0]) + std::fabs(values[1]));
  // The teeth of an fmod can be too fine to show as jumps, but its quotient counts them.
  bool is_sawtooth = f.kind == Operation::kRounded && f.domain == Operation::kDivisor;
  if (IsJump(spread.value, z.value) || (is_sawtooth && spread.partials[1] > 0)) z.error = HUGE_VAL;

  bool spoils = std::isnan(z.value) && f.kind > Operation::kArithmetic && f.kind < Operation::kStep;
  for (int k = 0; k < f.operands && f.kind != Operation::kStep; k++) {
    double partial = spoils ? NAN : here.partials[k], error = spread.partials[k] / kMargin;
    if (std::isfinite(partial))
      error += DBL_EPSILON * (1 + 4 * units) * (std::fabs(partial) + least * (1 + magnitude));
    // The textbook's formulas do not take limits at infinity.
    bool is_unsure = std::isfinite(partial) ? std::fabs(partial) > kHugePartial
                                            : !spoils && !(is_finite && std::isfinite(z.value));
    if (is_unsure || std::isinf(z.error) || IsJump(spread.partials[k], partial)) error = HUGE_VAL;
    z.edges[z.edge_count++] = {x[k], partial, error};
  }
  return Add(z);
}

std::vector<PathSum> Ledger::Sweep(const std::vector<int> &outputs, const Numbers &seeds) const {
  std::vector<PathSum> adjoints(entries_.size());
  for (size_t k = 0; k < outputs.size(); k++)
    adjoints[outputs[k]].Add({1, 1, 0, 1}, {0, seeds[k], 0});
  for (size_t k = entries_.size(); k-- > 0;)
    for (int n = 0; n < entries_[k].edge_count; n++)
      adjoints[entries_[k].edges[n].from].Add(adjoints[k], entries_[k].edges[n]);
  return adjoints;
}

}  // namespace random_programs
