// A hash by which the package recognises a plain array that it has copied before.
//
// It is NH, the universal hash of UMAC, applied to blocks and again to their sums. So two arrays
// collide by a chance of about 2^-63, however alike they are. The library's own digest is made to
// show a change in one array, and does not promise that.
#include <omp.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "binding.hpp"

namespace {

__extension__ using Wide = unsigned __int128;

constexpr size_t block_words = 512, block_bytes = block_words * sizeof(uint64_t);
constexpr size_t blocks_for_threads = 64;

constexpr uint64_t key(uint64_t k) {
  uint64_t bits = (k + 1) * 0x9E3779B97F4A7C15;  // SplitMix64
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

constexpr auto word_keys = [] {
  std::array<uint64_t, block_words> keys{};
  for (size_t k = 0; k < block_words; k++) keys[k] = key(k);
  return keys;
}();

Wide digest_block(const char *bytes, size_t number) {
  Wide sum = 0;
  for (size_t k = 0; k < block_words; k += 2) {
    uint64_t a, b;
    std::memcpy(&a, bytes + k * sizeof a, sizeof a);
    std::memcpy(&b, bytes + (k + 1) * sizeof b, sizeof b);
    sum += Wide{a + word_keys[k]} * (b + word_keys[k + 1]);
  }
  const uint64_t first_key = block_words + 2 * number;
  return Wide{static_cast<uint64_t>(sum) + key(first_key)} *
         (static_cast<uint64_t>(sum >> 64) + key(first_key + 1));
}

}  // namespace

nb::bytes digest(const Buffer &dense, int threads) {
  const auto *bytes = static_cast<const char *>(dense.array.data());
  const size_t blocks = dense.array.nbytes() / block_bytes;
  std::array<char, block_bytes> rest{};
  std::copy(bytes + blocks * block_bytes, bytes + dense.array.nbytes(), rest.begin());
  Wide total = digest_block(rest.data(), blocks);
  {
    const nb::gil_scoped_release release;
    [[maybe_unused]] const int team = threads > 0 ? threads : omp_get_max_threads();
#pragma omp parallel for if (blocks >= blocks_for_threads) num_threads(team) reduction(+ : total)
    for (size_t k = 0; k < blocks; k++) total += digest_block(bytes + k * block_bytes, k);
  }
  return nb::bytes(&total, sizeof total);
}
