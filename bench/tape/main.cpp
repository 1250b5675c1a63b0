// Times the tape on a long body and on small functions, beside Adept if that was found.
// docs/performance.md has the figures. The arguments are the parts to run; the default is all.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <thread>

#include "contenders.hpp"
#include "small.hpp"

namespace {

constexpr int kRounds = 9, kSide = 24;

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool Agree(double a, double b) { return std::abs(a - b) <= 1e-9 * (1 + std::abs(b)); }

// The contenders take turns, and each keeps its best round. False if their results disagree.
bool Race(const char *title, const contenders &list, const std::vector<double> &x, int calls) {
  std::vector<double> best(list.size(), INFINITY), values(list.size());
  std::vector<std::vector<double>> gradients(list.size(), std::vector<double>(x.size()));
  for (int round = 0; round < kRounds; round++)
    for (size_t k = 0; k < list.size(); k++) {
      const double start = Now();
      for (int call = 0; call < calls; call++)
        values[k] = list[k].evaluate(x.data(), gradients[k].data());
      best[k] = std::min(best[k], (Now() - start) / calls);
    }

  bool all_right = true;
  std::printf("%s\n", title);
  for (size_t k = 0; k < list.size(); k++) {
    const bool right =
        Agree(values[k], values[0]) &&
        std::equal(gradients[k].begin(), gradients[k].end(), gradients[0].begin(), Agree);
    std::printf("  %-16s %12.3f us %6.2f times", list[k].name, 1e6 * best[k], best[k] / best[0]);
    if (calls == 1 && list[k].bytes)
      std::printf(" %8.1f MB", static_cast<double>(list[k].bytes()) / 1e6);
    std::printf("%s\n", right ? "" : "  WRONG");
    all_right = all_right && right;
  }
  return all_right;
}

// A cube of elements, with its nodes a little out of place.
bool RaceHexahedra() {
  constexpr int kRow = kSide + 1, kElements = kSide * kSide * kSide;
  static int32_t corners[kElements][8];
  for (int e = 0; e < kElements; e++)
    for (int c = 0; c < 8; c++)
      corners[e][c] = (e % kSide + c % 2) + kRow * (e / kSide % kSide + c / 2 % 2) +
                      kRow * kRow * (e / kSide / kSide + c / 4);
  std::vector<double> x;
  for (int node = 0; node < kRow * kRow * kRow; node++)
    for (int place : {node % kRow, node / kRow % kRow, node / kRow / kRow})
      x.push_back(place + 0.1 * std::sin(static_cast<double>(x.size())));

  const hex_mesh mesh = {kElements, corners};
  contenders values, gradients;
  add_hexahedra_values(values, mesh, x.size());
#ifdef BENCH_ADEPT
  add_adept_hexahedra(gradients, mesh, x.size());
#endif
  add_hexahedra(gradients, mesh, x.size());
  const bool right = Race("hexahedra, the value", values, x, 1);
  return Race("hexahedra, the gradient", gradients, x, 1) && right;
}

std::vector<double> SmallPoint(int inputs) {
  std::vector<double> x(static_cast<size_t>(inputs));
  for (size_t k = 0; k < x.size(); k++) x[k] = std::cos(static_cast<double>(k + 1));
  return x;
}

bool RaceProduct() {
  contenders list;
#ifdef BENCH_ADEPT
  add_adept_product(list);
#endif
  add_product(list);
  return Race("x * y", list, SmallPoint(small::product::inputs), 50000);
}

bool RaceDensity() {
  contenders list;
#ifdef BENCH_ADEPT
  add_adept_density(list);
#endif
  add_density(list);
  return Race("the density", list, SmallPoint(small::density::inputs), 10000);
}

// A sampler's chains: each thread has a tape of its own, and takes as many gradients as one alone.
contender Chains(const char *name, unsigned count) {
  std::vector<contenders> chains(count);
  for (contenders &chain : chains) add_density(chain);
  auto evaluate = [chains](const double *x, double *) {
    std::vector<std::thread> threads;
    threads.reserve(chains.size());
    for (const contenders &chain : chains)
      threads.emplace_back([&] {
        double gradient[small::density::inputs];
        for (int call = 0; call < 20000; call++) chain[0].evaluate(x, gradient);
      });
    for (std::thread &thread : threads) thread.join();
    return 0.0;
  };
  return {name, evaluate, {}};
}

bool RaceChains() {
  const contenders list = {Chains("one thread", 1),
                           Chains("every core", std::thread::hardware_concurrency())};
  return Race("20,000 densities on each thread", list, SmallPoint(small::density::inputs), 1);
}

}  // namespace

int main(int count, char **arguments) {
  const struct {
    const char *name;
    bool (*race)();
  } parts[] = {{"hexahedra", RaceHexahedra},
               {"product", RaceProduct},
               {"density", RaceDensity},
               {"chains", RaceChains}};
  int run = 0;
  bool right = true;
  for (const auto &part : parts) {
    auto names_it = [&](const char *argument) { return std::strcmp(argument, part.name) == 0; };
    if (count > 1 && std::none_of(arguments + 1, arguments + count, names_it)) continue;
    right = part.race() && right;
    run++;
  }
  if (run >= count - 1) return right ? 0 : 1;
  std::fprintf(stderr, "the parts are hexahedra, product, density and chains\n");
  return 2;
}
