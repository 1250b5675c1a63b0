// See oracle.hpp.
#include "random/oracle.hpp"

#include "random/ledger.hpp"
#include "random/walker.hpp"

namespace random_programs {
namespace {

using Elements = std::vector<int>;
constexpr double kLoosest = 1e-7;     // of a tolerance that counts, beside 1 plus the size
constexpr double kUnderflow = 1e-90;  // a partial may underflow in one form and not in another

Bound Within(double value, double tolerance, double size, double loosest = kLoosest) {
  return {tolerance > loosest * (1 + size) ? Bound::kLoose : Bound::kWithin, value, tolerance,
          size};
}

// Both the oracle and the library round, hence the factors.
Bound OfValue(const Entry &x) {
  if (std::isinf(x.error)) return {Bound::kKink, 0, 0, 0};
  return Within(x.value, 2 * x.error, std::fabs(x.value));
}

// The paths may be added in any order, but in no more additions than the program has operations.
Bound OfDerivative(const PathSum &sum, int operations) {
  double rounding = DBL_EPSILON * std::min(sum.paths, operations) * sum.size;
  if (std::isfinite(sum.size + sum.error))
    return Within(sum.value, 4 * sum.error + rounding + kUnderflow, sum.size);
  if (std::isfinite(sum.size)) return {Bound::kKink, 0, 0, 0};
  return {sum.paths == 1 ? Bound::kNonFinite : Bound::kUnpromised, NAN, 0, 0};
}

Bound OfDifference(const Entry &x, bool index_is_kinked) {
  if (x.is_kinked || index_is_kinked) return {Bound::kKink, 0, 0, 0};
  double tolerance = 8 * (x.noise + x.error) / kStep + 1e-7 * x.tangent.size + 1e-9;
  if (!std::isfinite(x.value + tolerance)) return {Bound::kUnpromised, 0, 0, 0};
  return Within(x.tangent.value, tolerance, x.tangent.size, 1e-4);
}

void RunItem(Ledger &ledger, const Item &item, const Listing<int> &listing, Elements &array) {
  const Elements &terms = listing.terms;
  if (!item.reducer) {
    for (size_t k = 0; k < terms.size(); k++) array.at(listing.positions[k]) = terms[k];
    return;
  }
  if (item.kind == Item::kLocate)
    return ledger.Locate(*item.reducer, Count(item.terms), terms, array.data());
  int width = item.reducer->width();
  if (item.kind == Item::kScan) {
    Elements prefixes(terms.size() + width);
    ledger.Reduce(*item.reducer, terms, &prefixes[terms.size()], prefixes.data());
    std::copy_n(prefixes.begin() + (item.is_variant ? 0 : width), terms.size(), array.begin());
    return;
  }
  ledger.joins_in_turns = item.kind == Item::kStore;
  std::vector<Elements> groups(array.size() / width);
  for (size_t k = 0; k < terms.size(); k++) {
    int64_t position = listing.positions[k / width];
    if (item.kind == Item::kStore && groups.at(position).empty())
      groups[position].push_back(array[position]);
    groups.at(position).push_back(terms[k]);
  }
  for (size_t k = 0; k < groups.size(); k++)
    if (item.kind == Item::kFold || !groups[k].empty())
      ledger.Reduce(*item.reducer, groups[k], &array[k * width]);
  ledger.joins_in_turns = false;
}

}  // namespace

Numbers SeedsOf(const Program &program) {
  Numbers seeds;
  for (const Array &array : program.arrays)
    seeds.insert(seeds.end(), array.seeds.begin(), array.seeds.end());
  seeds.push_back(program.cost_seed);
  return seeds;
}

Expected Predict(const Program &program) {
  Ledger ledger;
  std::vector<Elements> arrays;
  Elements inputs, outputs, costs;
  for (const Array &array : program.arrays) {
    Elements &elements = arrays.emplace_back();
    for (size_t k = 0; k < array.values.size(); k++)
      elements.push_back(array.IsActive()
                             ? inputs.emplace_back(ledger.Input(array.values[k], array.tangents[k]))
                             : ledger.Constant(array.values[k]));
  }
  for (int step = 0; step < program.steps; step++) {
    for (const Statement &statement : program.statements) {
      ledger.NextStatement();
      Walker<Ledger> walker(ledger, program, statement, arrays);
      auto list = [&](const Items &loop, Listing<int> &listing) { walker.List(loop, 0, listing); };
      for (const auto &[item, listing] : ListByArray<int>(statement, list))
        RunItem(ledger, *item, listing, arrays[item->array]);
    }
    if (!arrays[program.CostArray()].empty()) costs.push_back(arrays[program.CostArray()][0]);
  }
  for (size_t k = 0; k < arrays.size(); k++)
    if (program.arrays[k].is_written)
      outputs.insert(outputs.end(), arrays[k].begin(), arrays[k].end());
  ledger.Reduce(Reducers()[Reducer::kSum], costs, &outputs.emplace_back());

  Expected expected;
  for (int output : outputs) {
    expected.values.push_back(OfValue(ledger[output]));
    expected.tangents.push_back(OfDerivative(ledger[output].tangent, ledger.size()));
    expected.differences.push_back(OfDifference(ledger[output], ledger.index_is_kinked));
  }
  std::vector<PathSum> adjoints = ledger.Sweep(outputs, SeedsOf(program));
  for (int input : inputs)
    expected.adjoints.push_back(OfDerivative(adjoints[input], ledger.size()));
  if (ledger.is_undecided)
    for (auto *bounds :
         {&expected.values, &expected.tangents, &expected.differences, &expected.adjoints})
      for (Bound &bound : *bounds) bound.verdict = Bound::kKink;
  return expected;
}

}  // namespace random_programs
