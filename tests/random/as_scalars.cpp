// A statement on scalars: in plain loops with the array reducers, on the user's own threads, or as
// the library's loops.
#include <map>

#include "random/machine.hpp"
#include "random/walker.hpp"

namespace random_programs {

ad_status Scan(const Item &item, Reals &terms) {
  return (item.is_variant ? ad_scan_exclusive : ad_scan_inclusive)(
      item.reducer->library, Count(terms) / item.reducer->width(), terms.data(), terms.data());
}

void AddPlace(const Item &item, const int64_t *where, Reals &winner) {
  for (size_t d = 0; d < item.ranges.size(); d++)
    winner[winner.size() - item.ranges.size() + d] = ad_constant(static_cast<double>(where[d] + 1));
}

namespace {

template <class Body>
void CallBody(const ad_point *point, void *body) {
  (*static_cast<Body *>(body))(*point);
}

template <class Body>
void CallReducingBody(const ad_point *point, ad_real *terms, void *body) {
  (*static_cast<Body *>(body))(*point, terms);
}

class ScalarRun {
 public:
  ScalarRun(Memory &memory, const Statement &statement, Form form, int threads)
      : memory_(memory), statement_(statement), form_(form), threads_(threads) {}

  void Run() {
    for (int array : statement_.reads) memory_.Unpacked(array);
    std::vector<std::pair<int, Reals>> results = ReduceInLoops();
    auto list = [&](const Items &loop, Listing<ad_real> &listing) {
      if (!IsReducedInLoop(*loop[0])) List(loop, listing);
    };
    for (auto &[item, listing] : ListByArray<ad_real>(statement_, list))
      if (!IsReducedInLoop(*item)) results.emplace_back(item->array, Finish(*item, listing));
    for (auto &[array, elements] : results) memory_.Replace(array, std::move(elements));
  }

 private:
  Walker<Scalars> WalkerAt(const RangeList &ranges, int count, const int64_t *point) {
    return {algebra_, memory_.program, statement_, memory_.scalars, ranges, count, point};
  }

  // The first ranges, as far as they are a box, which leaves out a recurrence's.
  ad_box BoxOf(const RangeList &ranges) const {
    ad_box box = {};
    for (int number : ranges) {
      const Range &range = statement_.ranges[number];
      if (range.is_ragged || number == statement_.recurring_range) break;
      box.begin[box.rank] = range.low, box.end[box.rank++] = range.high;
    }
    return box;
  }

  void List(const Items &loop, Listing<ad_real> &listing) {
    ad_box box = BoxOf(loop[0]->ranges);
    if (form_ == Form::kScalar || box.rank == 0)
      return WalkerAt({}, 0, nullptr).List(loop, 0, listing);
    if (form_ == Form::kUserThreads) box.rank = 1;
    int64_t points = 1;
    for (int d = 0; d < box.rank; d++) points *= box.end[d] - box.begin[d];
    std::vector<Listing<ad_real>> parts(points);
    auto body = [&](const ad_point &point) {
      int64_t position = 0;
      for (int d = 0; d < box.rank; d++)
        position = position * (box.end[d] - box.begin[d]) + point.index[d] - box.begin[d];
      WalkerAt(loop[0]->ranges, box.rank, point.index).List(loop, box.rank, parts[position]);
    };
    if (form_ == Form::kLoop) {
      memory_.Check(ad_parallel_for(memory_.tape, box, CallBody<decltype(body)>, &body));
    } else {
#pragma omp parallel for num_threads(threads_) schedule(static, 1 + points % 3 * points / 5)
      for (int64_t k = 0; k < points; k++) body({{box.begin[0] + k}, nullptr});
    }
    for (const Listing<ad_real> &part : parts) listing.Append(part);
  }

  bool IsReducedInLoop(const Item &item) const {
    bool is_total = item.kind == Item::kLocate || (item.kind == Item::kFold && item.place.empty());
    return form_ == Form::kLoop && is_total && !item.ranges.empty() &&
           BoxOf(item.ranges).rank == Count(item.ranges);
  }

  // Totals over the same box share a pass.
  std::vector<std::pair<int, Reals>> ReduceInLoops() {
    std::vector<std::pair<int, Reals>> results;
    std::map<RangeList, Items> passes;
    for (const Item &item : statement_.items)
      if (IsReducedInLoop(item)) passes[item.ranges].push_back(&item);
    for (const auto &[ranges, items] : passes) ReduceInOnePass(items, results);
    return results;
  }

  void ReduceInOnePass(const Items &items, std::vector<std::pair<int, Reals>> &results) {
    const RangeList &ranges = items[0]->ranges;
    std::vector<ad_reduction> reductions;
    std::vector<std::array<int64_t, AD_MAX_RANK>> places(items.size());
    for (const Item *item : items) {
      ad_real *result = results.emplace_back(item->array, item->terms.size()).second.data();
      reductions.push_back(item->kind == Item::kFold
                               ? ad_into(item->reducer->library, result)
                               : ad_into_loc(item->reducer->library, Count(item->terms), result,
                                             places[reductions.size()].data()));
    }
    auto body = [&](const ad_point &point, ad_real *terms) {
      Walker<Scalars> walker = WalkerAt(ranges, Count(ranges), point.index);
      for (const Item *item : items)
        for (const Expression *term : item->terms) *terms++ = walker.Real(*term);
    };
    memory_.Check(ad_parallel_reduce_many(memory_.tape, Count(reductions), reductions.data(),
                                          BoxOf(ranges), CallReducingBody<decltype(body)>, &body));
    for (size_t k = 0; k < items.size(); k++)
      if (items[k]->kind == Item::kLocate)
        AddPlace(*items[k], places[k].data(), results[results.size() - items.size() + k].second);
  }

  Reals Finish(const Item &item, Listing<ad_real> &listing) {
    if (item.kind == Item::kMap) return listing.terms;
    if (item.kind == Item::kScan) return memory_.Check(Scan(item, listing.terms)), listing.terms;
    Reals array(memory_.program.arrays[item.array].values.size());
    if (item.kind == Item::kStore) array = memory_.Unpacked(item.array);
    if (item.kind == Item::kLocate)
      Scalars::Locate(*item.reducer, Count(item.terms), listing.terms, array.data());
    else if (!item.reducer)
      for (int k = 0; k < Count(listing.terms); k++) array[listing.positions[k]] = listing.terms[k];
    else if (form_ == Form::kUserThreads && item.reducer->kind == Reducer::kSum)
      AddOnThreads(listing, array);
    else if (item.kind == Item::kStore)
      Scatter(*item.reducer, listing, array);
    else
      Fold(item, listing, array);
    return array;
  }

  void AddOnThreads(const Listing<ad_real> &listing, Reals &array) const {
    ad_real first = ad_constant(0);
#pragma omp parallel for num_threads(threads_) schedule(static, 3) reduction(+ : first)
    for (size_t k = 0; k < listing.terms.size(); k++) {
      if (listing.positions[k] == 0)
        first = (ad_add)(first, listing.terms[k]);
      else
        (ad_atomic_add)(&array[listing.positions[k]], listing.terms[k]);
    }
    if (!array.empty()) array[0] = (ad_add)(array[0], first);
  }

  void Scatter(const Reducer &reducer, const Listing<ad_real> &listing, Reals &array) {
    Listing<ad_real> all = {array, {}};
    for (int k = 0; k < Count(array); k++) all.positions.push_back(k);
    all.Append(listing);
    memory_.Check(ad_reduce_by_index(reducer.library, Count(all.terms), all.terms.data(),
                                     all.positions.data(), Count(array), all.terms.data()));
    for (int64_t position : listing.positions) array[position] = all.terms[position];
  }

  void Fold(const Item &item, const Listing<ad_real> &listing, Reals &array) {
    if (item.place.empty()) return Scalars::Reduce(*item.reducer, listing.terms, array.data());
    const ad_reducer *reducer = item.reducer->library;
    int64_t count = Count(listing.positions), rows = Count(array) / reducer->width;
    ad_box box = BoxOf(item.ranges);
    if (box.rank == Count(item.ranges)) {
      std::vector<int> axes;
      for (int d = box.rank - 1; d >= 0; d--) {
        box.end[d] -= box.begin[d];
        if (d >= Count(item.place)) axes.push_back(d);
      }
      return memory_.Check(ad_reduce_axes(reducer, count, listing.terms.data(), box.rank, box.end,
                                          Count(axes), axes.data(), array.data()));
    }
    Integers offsets(rows + 1);
    for (int64_t row : listing.positions) offsets[row]++;
    memory_.Check(ad_prefix_sums_int64(rows, offsets.data(), offsets.data()));
    memory_.Check(ad_reduce_segments(reducer, count, listing.terms.data(), rows, offsets.data(),
                                     array.data()));
  }

  Memory &memory_;
  const Statement &statement_;
  Form form_;
  int threads_;
  Scalars algebra_;
};

}  // namespace

void RunOnScalars(Memory &memory, const Statement &statement, Form form, int threads) {
  ScalarRun(memory, statement, form, threads).Run();
}

}  // namespace random_programs
