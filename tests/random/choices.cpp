// Reduces a failing tree of choices: greedily, by edits that make one part simpler.
#include "random/choices.hpp"

#include <chrono>
#include <utility>

namespace random_programs {
namespace {

// NOLINTBEGIN(misc-no-recursion): over a tree
void ListParts(Tree &tree, std::vector<Tree *> &parts) {
  parts.push_back(&tree);
  for (Tree &part : tree.parts) ListParts(part, parts);
}

// Fewer choices are simpler, and then smaller ones.
std::pair<size_t, int64_t> Complexity(const Tree &tree) {
  std::pair<size_t, int64_t> total = {1 + tree.numbers.size(), 0};
  for (int64_t number : tree.numbers) total.second += number;
  for (const Tree &part : tree.parts) {
    auto [count, sum] = Complexity(part);
    total = {total.first + count, total.second + sum};
  }
  return total;
}
// NOLINTEND(misc-no-recursion)

std::vector<Tree *> PartsOf(Tree &tree) {
  std::vector<Tree *> parts;
  ListParts(tree, parts);
  return parts;
}

std::vector<Tree> SimplerThan(Tree part) {
  std::vector<Tree> simpler = {Tree{part.tag, {}, {}}};
  for (const Tree *inner : PartsOf(part))
    if (inner != &part && inner->tag == part.tag) simpler.push_back(*inner);
  for (size_t k = 0; k < part.parts.size() && part.tag == '['; k++) {
    std::vector<Tree> &rest = simpler.emplace_back(part).parts;
    rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(k));
  }
  for (size_t k = 0; k < part.numbers.size(); k++) {
    int64_t number = part.numbers[k], last = -1;
    for (int64_t lower : {int64_t{0}, int64_t{1}, int64_t{2}, number / 2, number - 1})
      if (lower > last && lower < number) simpler.emplace_back(part).numbers[k] = last = lower;
  }
  return simpler;
}

}  // namespace

Tree Reduce(Tree failing, const Predicate &fails, double seconds) {
  auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  auto simplifies = [&](size_t place) {
    for (Tree &part : SimplerThan(*PartsOf(failing)[place])) {
      if (std::chrono::steady_clock::now() > deadline) break;
      Tree edited = failing, used;
      *PartsOf(edited)[place] = std::move(part);
      if (!fails(edited, used) || Complexity(used) >= Complexity(failing)) continue;
      failing = std::move(used);
      return true;
    }
    return false;
  };
  for (bool changed = true; std::exchange(changed, false);)
    for (size_t place = 0; place < PartsOf(failing).size(); place++)
      while (place < PartsOf(failing).size() && simplifies(place)) changed = true;
  return failing;
}

}  // namespace random_programs
