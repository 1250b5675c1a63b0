// A statement as kernels.
#include <unordered_map>
#include <utility>

#include "random/machine.hpp"

namespace random_programs {
namespace {

using Indices = std::vector<ad_index>;

// NOLINTBEGIN(misc-no-recursion): expressions are shallow trees
class KernelRun {
 public:
  KernelRun(Memory &memory, const Statement &statement) : memory_(memory), statement_(statement) {}

  void Run() {
    for (const Range &range : statement_.ranges)
      ranges_.push_back(ad_between(memory_.tape, Index(*range.begin), Index(*range.end)));
    kernel_ = ad_kernel_begin(memory_.tape);
    std::vector<Result> results(statement_.items.size());
    for (size_t k = 0; k < results.size(); k++) Start(statement_.items[k], results[k]);
    memory_.Check(ad_kernel_run(kernel_));
    for (size_t k = ranges_.size(); k-- > 0 && statement_.releases;)
      memory_.Check(ad_index_release(ranges_[k]));
    for (size_t k = 0; k < results.size(); k++) {
      const Item &item = statement_.items[k];
      if (item.kind == Item::kLocate) AddPlace(item, results[k].where, results[k].scalars);
      if (results[k].array.id == 0)
        memory_.Replace(item.array, std::move(results[k].scalars));
      else
        memory_.Replace(item.array, results[k].array,
                        statement_.releases && item.kind != Item::kStore);
    }
  }

 private:
  struct Result {
    ad_array array = {};
    Reals scalars;
    int64_t where[AD_MAX_RANK] = {};
  };

  Indices Ranges(const RangeList &list) const {
    Indices ranges;
    for (int range : list) ranges.push_back(ranges_[range]);
    return ranges;
  }

  Indices Place(const Expressions &list) {
    Indices place;
    for (const Expression *index : list) place.push_back(Index(*index));
    return place;
  }

  Reals Nodes(const Expressions &list) {
    Reals nodes;
    for (const Expression *e : list) nodes.push_back(Real(*e));
    return nodes;
  }

  void Start(const Item &item, Result &result) {
    const ad_reducer *reducer = item.reducer ? item.reducer->library : nullptr;
    Reals terms = Nodes(item.terms);
    Indices ranges = Ranges(item.ranges);
    int rank = Count(ranges), width = Count(terms);
    result.scalars.resize(width);
    ad_real *scalars = result.scalars.data();
    if (item.kind == Item::kMap) {
      result.array = ad_map_n(terms[0], rank, ranges.data());
    } else if (item.kind == Item::kStore) {
      Indices place = Place(item.place);
      result.array = memory_.Packed(item.array);
      ad_store_n(kernel_, reducer, terms[0], result.array, Count(place), place.data());
    } else if (item.kind == Item::kScan) {
      result.scalars = Tabulated(terms, ranges, Count(memory_.program.arrays[item.array].values));
      memory_.Check(Scan(item, result.scalars));
    } else if (item.kind == Item::kLocate && item.is_variant) {
      ad_kernel_fold_loc_n(kernel_, reducer, width - rank, terms.data(), scalars, result.where,
                           rank, ranges.data());
    } else if (item.kind == Item::kLocate) {
      ad_fold_loc_n(reducer, width - rank, terms.data(), scalars, result.where, rank,
                    ranges.data());
    } else if (item.is_variant) {
      ad_kernel_fold(kernel_, reducer, terms[0], scalars);
    } else if (!item.place.empty()) {
      result.array = FoldRows(item, terms, ranges);
    } else if (width == 1 && item.array % 2) {
      result.array = ad_fold_array_n(reducer, terms[0], rank, ranges.data());
    } else {
      ad_fold_wide_n(reducer, terms.data(), scalars, rank, ranges.data());
    }
  }

  // The terms side by side, point after point.
  Reals Tabulated(const Reals &terms, const Indices &ranges, size_t count) {
    Reals all(count), column(count / terms.size());
    for (size_t k = 0; k < terms.size(); k++) {
      memory_.Check(
          ad_array_unpack(ad_map_n(terms[k], Count(ranges), ranges.data()), column.data()));
      for (size_t point = 0; point < column.size(); point++)
        all[point * terms.size() + k] = column[point];
    }
    return all;
  }

  ad_array FoldRows(const Item &item, Reals terms, const Indices &ranges) {
    int kept = Count(item.place);
    ad_fold_wide_n(item.reducer->library, terms.data(), terms.data(), Count(ranges) - kept,
                   &ranges[kept]);
    if (terms.size() == 1) return ad_map_n(terms[0], kept, ranges.data());
    ad_array rows = ad_array_filled(memory_.tape, memory_.Shape(item.array), 0);
    Indices place = Place(item.place);
    place.emplace_back();
    for (ad_real term : terms) {
      ad_store_n(kernel_, nullptr, term, rows, kept + 1, place.data());
      place.back() = ad_shift(place.back(), 1);
    }
    return rows;
  }

  ad_index Index(const Expression &e) {
    if (e.kind == Expression::kInteger) return ad_shift(0, e.integer);
    if (e.kind == Expression::kRange) return ranges_[e.which];
    auto [known, is_new] = indices_.try_emplace(&e);
    ad_index &index = known->second;
    return is_new ? index = MakeIndex(e) : index;
  }

  ad_index MakeIndex(const Expression &e) {
    if (e.kind == Expression::kFloor) return ad_index_floor(Real(*e.operands[0]));
    if (e.kind == Expression::kChoose) {
      Indices arms = Place({e.operands[1], e.operands[2]});
      return ad_index_select(Real(*e.operands[0]), arms[0], arms[1]);
    }
    Indices x = Place(e.operands);
    if (e.kind == Expression::kLookup) return ad_lookup(memory_.maps[e.which], x[0]);
    ad_index (*const by_integer[])(ad_index, int64_t) = {ad_shift, ad_wrap, ad_index_div};
    ad_index (*const binary[])(ad_index, ad_index) = {ad_index_add, ad_index_sub, ad_index_mul,
                                                      ad_index_min, ad_index_max};
    return e.kind < Expression::kPlus ? by_integer[e.kind - Expression::kShift](x[0], e.integer)
                                      : binary[e.kind - Expression::kPlus](x[0], x[1]);
  }

  ad_real Real(const Expression &e) { return Several(e)[0]; }

  const Reals &Several(const Expression &e) {
    Reals &nodes = reals_[&e];
    return nodes.empty() ? nodes = Make(e) : nodes;
  }

  Reals Make(const Expression &e) {
    switch (e.kind) {
      case Expression::kNumber:
        return {ad_constant(e.number)};
      case Expression::kRead: {
        if (e.operands.empty() && memory_.HasScalars(e.which)) return memory_.Unpacked(e.which);
        Indices place = Place(e.operands);
        return {ad_at_n(memory_.Packed(e.which), Count(place), place.data())};
      }
      case Expression::kApply:
        return {e.operation->apply(Nodes(e.operands).data())};
      case Expression::kValueOf:
        return {ad_index_value(Index(*e.operands[0]))};
      case Expression::kPart:
        return {Several(*e.operands[0])[e.which]};
      case Expression::kPrevious:
        return {previous_[e.integer][e.which]};
      case Expression::kRecurrence:
        return Recur(e);
      default:
        return Fold(e);
    }
  }

  Reals Fold(const Expression &e) {
    Reals terms = Nodes(e.operands), results(kWidest);
    Indices ranges = Ranges(e.bound);
    if (e.kind == Expression::kList)
      Scalars::Reduce(*e.reducer, terms, results.data());
    else if (e.kind == Expression::kLocate)
      ad_fold_loc_n(e.reducer->library, Count(terms), terms.data(), results.data(), nullptr,
                    Count(ranges), ranges.data());
    else
      ad_fold_wide_n(e.reducer->library, terms.data(), results.data(), Count(ranges),
                     ranges.data());
    return results;
  }

  Reals Recur(const Expression &e) {
    auto middle = e.operands.begin() + Count(e.operands) / 2;
    Reals initial = Nodes({e.operands.begin(), middle}), results(initial.size());
    auto step = [&](const ad_real *previous, ad_real *next) {
      previous_[e.which] = previous;
      for (ad_real node : Nodes({middle, e.operands.end()})) *next++ = node;
    };
    ad_recur(
        ranges_[e.bound[0]], static_cast<ad_direction>(e.integer), Count(initial), initial.data(),
        [](const ad_real *previous, ad_real *next, void *data) {
          (*static_cast<decltype(step) *>(data))(previous, next);
        },
        results.data(), &step);
    return results;
  }

  Memory &memory_;
  const Statement &statement_;
  ad_kernel kernel_ = {};
  Indices ranges_;
  std::unordered_map<const Expression *, ad_index> indices_;
  std::unordered_map<const Expression *, Reals> reals_;
  const ad_real *previous_[kMostRecurrences] = {};
};
// NOLINTEND(misc-no-recursion)

}  // namespace

void RunAsKernels(Memory &memory, const Statement &statement) {
  KernelRun(memory, statement).Run();
}

}  // namespace random_programs
