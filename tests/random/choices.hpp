// The choices that a random program is made from. They come from a seed, or from a tree that was
// recorded earlier. Any tree makes a valid program, and 0 is always the simplest choice, so a
// failing program is reduced by pruning its tree.
#ifndef ADFOLD_TESTS_RANDOM_CHOICES_HPP
#define ADFOLD_TESTS_RANDOM_CHOICES_HPP

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

namespace random_programs {

// SplitMix64's finaliser.
inline uint64_t Mix(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

// Unlike <random>, it starts at once, and gives the same numbers with any standard library.
class Stream {
 public:
  explicit Stream(uint64_t seed) : state_(Mix(seed)) {}
  int64_t Below(int64_t limit) { return static_cast<int64_t>(Next() % limit); }
  double Between(double low, double high) {
    return low + (high - low) * static_cast<double>(Next() >> 11) * 0x1p-53;
  }

 private:
  uint64_t Next() { return Mix(state_ += 0x9e3779b97f4a7c15); }
  uint64_t state_;
};

// The choices of one part of a program, and those of the parts within it.
struct Tree {    // NOLINT(misc-no-recursion)
  char tag = 0;  // a part can stand in for another with the same tag
  std::vector<int64_t> numbers;
  std::vector<Tree> parts;
};

class Choices {
 public:
  // The choices that are made go to `record`, unless it is null.
  explicit Choices(uint64_t seed, Tree *record = nullptr) : stream_(seed), at_{nullptr, record} {}
  Choices(const Tree &tree, Tree *record) : stream_(0), replays_(true), at_{&tree, record} {}

  int64_t Below(int64_t limit) {
    int64_t number = replays_ ? 0 : stream_.Below(limit);
    if (at_.from && at_.numbers < at_.from->numbers.size())
      number = std::min(at_.from->numbers[at_.numbers++], limit - 1);
    if (at_.record) at_.record->numbers.push_back(number);
    return number;
  }

  bool OneIn(int64_t odds) { return Below(odds) == odds - 1; }

  template <class List>
  auto &Among(List &list) {
    return list[Below(static_cast<int64_t>(std::size(list)))];
  }

  // Makes a part, whose choices stay its own when the parts beside it change.
  template <class Make>
  auto Part(char tag, const Make &make) {  // NOLINT(misc-no-recursion)
    size_t next = at_.parts++;
    Cursor outer = at_;
    at_ = {outer.from && next < outer.from->parts.size() ? &outer.from->parts[next] : nullptr,
           outer.record ? &outer.record->parts.emplace_back(Tree{tag, {}, {}}) : nullptr};
    auto made = make();
    at_ = outer;
    return made;
  }

  // Makes from 1 to `most` parts, any of which a reduction can leave out.
  template <class Make>
  void Several(char tag, int64_t most, const Make &make) {
    Part('[', [&] {
      int64_t count = replays_ ? 1 : 1 + stream_.Below(most);
      if (at_.from) count = std::clamp<int64_t>(std::ptrdiff_t(at_.from->parts.size()), 1, most);
      while (count-- > 0) Part(tag, [&] { return make(), 0; });
      return 0;
    });
  }

 private:
  struct Cursor {
    const Tree *from;
    Tree *record;
    size_t numbers = 0, parts = 0;
  };
  Stream stream_;
  bool replays_ = false;
  Cursor at_;
};

// Tells if a tree's program still fails, and records the choices that it used.
using Predicate = std::function<bool(const Tree &tree, Tree &used)>;

// A simpler tree that still fails, found in at most that many seconds.
Tree Reduce(Tree failing, const Predicate &fails, double seconds);

}  // namespace random_programs

#endif
