// The oracle's reducers. They take one element at a time, with errors that cover any grouping.
#include "random/ledger.hpp"

namespace random_programs {
namespace {

Local LogAddExp(double x, double y, double /*unused*/) {
  double top = std::max(x, y);
  if (std::isinf(top)) return {top, {x > y ? 1.0 : 0.0, y > x ? 1.0 : 0.0}};
  double z = top + std::log1p(std::exp(-std::fabs(x - y)));
  // A weight that underflows here need not do so in the library, so it is not a strong zero.
  auto weight = [](double lead) {
    return std::isinf(lead) && lead < 0 ? 0 : 1 / (1 + std::exp(-lead)) + DBL_MIN;
  };
  return {z, {weight(x - y), weight(y - x)}};
}

const Operation kLogAddExp = {"", 2, Operation::kLibm, Operation::kAny, nullptr, LogAddExp};

enum class Duel { kStays, kLoses, kTies, kTooClose };

Duel Meet(const Reducer &reducer, const Entry &top, const Entry &next) {
  if (std::isinf(top.error)) return Duel::kTooClose;
  if (std::isnan(top.value)) return Duel::kStays;
  if (std::isinf(next.error)) return Duel::kTooClose;
  if (std::isnan(next.value)) return Duel::kLoses;
  if (top.value == next.value && (top.identity == next.identity || top.error + next.error == 0))
    return Duel::kTies;
  if (std::fabs(top.value - next.value) <= 4 * (top.error + next.error)) return Duel::kTooClose;
  return (top.value > next.value) == (reducer.kind == Reducer::kMax) ? Duel::kStays : Duel::kLoses;
}

}  // namespace

class Ledger::Accumulator {
 public:
  // With `locates`, an element is a key and a payload, and the first winner takes all.
  Accumulator(Ledger &ledger, const Reducer &reducer, int width, bool locates)
      : l_(ledger), reducer_(reducer), width_(width), locates_(locates) {
    for (int k = 0; k < width; k++)
      state_[k] = l_.Constant(k < reducer.width() ? reducer.library->identity[k] : 0);
    every_term_ = state_[0];
  }

  void Take(const int *element) {
    if (reducer_.selects())
      Compete(element);
    else if (reducer_.kind == Reducer::kSum)
      Sum(*element);
    else
      Combine(element);
    count_++;
  }

  void Give(int *result) {
    for (int k = 0; k < width_; k++) result[k] = l_.Kinked(state_[k], is_kinked_ || is_close_);
    bool scales = reducer_.kind == Reducer::kLogSumExp || reducer_.kind == Reducer::kNorm;
    if (scales && has_nan_ && !l_.joins_in_turns && std::isfinite(l_[every_term_].error))
      *result = l_.Add({NAN, 0, 0, {}, 0, true, true, 1, {{every_term_, NAN, 0}}});
    else if (scales ? has_nan_ || infinities_ > 1
                    : has_nan_ || infinities_ > 0 || (has_moving_zero_ && l_[*result].value == 0))
      std::fill_n(result, width_, l_.Undecided({every_term_}));
  }

 private:
  Entry Joined(int left, double left_share, int right, double right_share) const {
    const Entry &x = l_[left], &y = l_[right];
    Entry z = {x.value, x.error, 0, {}, 0, x.moves || y.moves, x.is_kinked || y.is_kinked, 2};
    z.edges[0] = {left, left_share, left_share == 1 ? 0 : DBL_EPSILON * left_share};
    z.edges[1] = {right, right_share, right_share == 1 ? 0 : DBL_EPSILON * right_share};
    return z;
  }

  // A sum is exact in any order if its terms are short binary fractions, or all but one are 0.
  void Sum(int term) {
    const Entry &x = l_[term];
    Entry z = Joined(state_[0], 1, term, 1);
    is_short_ &= x.error == 0 && std::fabs(x.value) < 0x1p12 && std::fmod(x.value, 0x1p-20) == 0;
    roundings_ += (x.value != 0 || x.error > 0) && size_ > 0;
    errors_ += x.error;
    size_ += std::isfinite(x.value) ? std::fabs(x.value) + x.error : 0;
    z.value += x.value;
    z.error = errors_ + (is_short_ ? 0 : DBL_EPSILON * roundings_ * size_);
    if (!std::isfinite(z.value) && std::isfinite(errors_)) z.error = 0;
    state_[0] = l_.Add(z);
  }

  void Compete(const int *element) {
    const Entry top = l_[state_[0]], next = l_[*element];
    Duel duel = count_ == 0 ? Duel::kLoses : Meet(reducer_, top, next);
    double gap = std::fabs(top.value - next.value);
    bool is_close = count_ > 0 && (top.moves || next.moves) && !(gap > reach_ + Reach(next));
    is_kinked_ |= next.is_kinked;
    is_close_ = is_close || (is_close_ && duel != Duel::kLoses);
    reach_ = std::max(reach_, Reach(next));
    if (duel == Duel::kLoses) std::copy_n(element, width_, state_), ties_ = 1;
    if (duel == Duel::kTies && !locates_) {
      Entry z = Joined(state_[0], ties_ / (ties_ + 1), *element, 1 / (ties_ + 1));
      z.identity = top.identity;
      state_[0] = l_.Add(z), ties_++;
    }
    if (duel != Duel::kTooClose) return;
    for (int k = 1; k < width_; k++) state_[k] = l_.Undecided({state_[k], element[k]});
    Entry z = Joined(state_[0], 1, *element, 1);
    z.error = std::isfinite(gap) ? std::max(top.error, next.error) + gap : HUGE_VAL;
    z.edges[0].error = z.edges[1].error = HUGE_VAL;
    state_[0] = l_.Add(z);
  }

  void Combine(const int *element) {
    for (int k = 0; k < width_; k++) {
      double value = l_[element[k]].value;
      has_nan_ |= std::isnan(value);
      // Whether the identity is joined in then decides the derivative.
      has_moving_zero_ |=
          reducer_.kind == Reducer::kLastNonzero && value == 0 && l_[element[k]].moves;
      infinities_ += std::isinf(value) && (reducer_.kind != Reducer::kLogSumExp || value > 0);
      Entry all = Joined(every_term_, 1, element[k], 1);
      all.value = 0, all.error += std::isinf(l_[element[k]].error) ? HUGE_VAL : 0;
      every_term_ = l_.Add(all);
    }
    l_.reassociates_ = true;
    if (reducer_.kind == Reducer::kProduct) {
      state_[0] = l_.Apply(Named("mul"), {state_[0], *element});
    } else if (reducer_.kind == Reducer::kNorm) {
      state_[0] = l_.Apply(Named("hypot"), {state_[0], *element});
    } else if (reducer_.kind == Reducer::kLogSumExp) {
      state_[0] = l_.Apply(kLogAddExp, {state_[0], *element});
      if (std::isfinite(l_[state_[0]].value)) l_.entries_[state_[0]].error += 4 * DBL_EPSILON;
    } else {
      int joined[kWidest];
      Join(l_, reducer_, state_, element, joined);
      std::copy_n(joined, width_, state_);
    }
    l_.reassociates_ = false;
  }

  Ledger &l_;
  const Reducer &reducer_;
  int width_;
  bool locates_;
  int state_[kMostTerms] = {}, count_ = 0;

  bool is_short_ = true;  // of a sum
  double roundings_ = 0, errors_ = 0, size_ = 0;

  bool is_kinked_ = false, is_close_ = false;  // of a max
  double ties_ = 0, reach_ = 0;

  bool has_nan_ = false;  // of the others, where a term that is not finite spoils every partial
  bool has_moving_zero_ = false;
  int infinities_ = 0, every_term_;
};

void Ledger::Reduce(const Reducer &reducer, const std::vector<int> &terms, int *result,
                    int *prefixes) {
  Accumulator accumulator(*this, reducer, reducer.width(), false);
  for (size_t k = 0; k < terms.size(); k += reducer.width()) {
    if (prefixes) accumulator.Give(prefixes + k);
    accumulator.Take(&terms[k]);
  }
  accumulator.Give(result);
}

void Ledger::Locate(const Reducer &reducer, int width, const std::vector<int> &terms, int *winner) {
  Accumulator accumulator(*this, reducer, width, true);
  for (size_t k = 0; k < terms.size(); k += width) accumulator.Take(&terms[k]);
  accumulator.Give(winner);
}

}  // namespace random_programs
