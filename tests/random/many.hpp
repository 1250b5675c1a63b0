// Several directions at once through the random programs. Two of them are held to passes of their
// own, which the oracle vouches for.
#ifndef ADFOLD_TESTS_RANDOM_MANY_HPP
#define ADFOLD_TESTS_RANDOM_MANY_HPP

#include <cmath>

#include "random/judge.hpp"

namespace random_programs {

struct ManyTally {
  int64_t compared = 0, nonzero = 0, skipped = 0;
  int64_t pushes = 0, single_runs = 0;  // forward products, and those that ran the program once
};

class ManyTrial {
 public:
  ManyTrial(const Program &program, uint64_t seed, ManyTally &tally)
      : program_(program), stream_(seed), m_(Count(SeedsOf(program))), tally_(tally) {
    for (const Array &array : program.arrays)
      if (array.IsActive()) x_.insert(x_.end(), array.values.begin(), array.values.end());
  }

  // What is wrong, or "". `compiler` is an executor, or null.
  std::string Run(const char *compiler) {
    std::vector<Way> ways = {{Form::kKernel, Mode::kPlain, compiler ? compiler : "simd"},
                             {Form::kScalar, Mode::kPlain},
                             {stream_.Below(2) ? Form::kLoop : Form::kUserThreads, Mode::kPlain},
                             {Form::kMixed, Mode::kPlain, stream_.Below(4) ? "simd" : "reference"}};
    ways[2].threads = stream_.Below(8) ? 1 : 3;
    ways[3].checkpoints = program_.steps > 1 && stream_.Below(4) == 0;
    for (size_t k = 0; k < (compiler ? 1 : ways.size()) && !x_.empty(); k++)
      for (bool is_forward : {true, false}) {
        setenv("ADFOLD_REWRITES", stream_.Below(3) ? "" : "always", 1);
        const std::string fault = Judge(ways[k], is_forward);
        unsetenv("ADFOLD_REWRITES");
        if (!fault.empty())
          return "way " + std::to_string(k) + (is_forward ? ", forward: " : ", reverse: ") + fault;
      }
    return "";
  }

 private:
  struct Counted {
    Subject subject;
    int64_t runs = 0;
  };

  static void Results(ad_tape *tape, int64_t n, const ad_real *x, int64_t m, ad_real *y,
                      void *data) {
    Counted &counted = *static_cast<Counted *>(data);
    counted.runs++;
    Subject::Results(tape, n, x, m, y, &counted.subject);
  }

  std::string Judge(const Way &way, bool is_forward) {
    Counted f = {Subject(program_, way)};
    ad_tape *tape = f.subject.tape();
    const int64_t n = Count(x_), from = is_forward ? n : m_, to = is_forward ? m_ : n;
    const int64_t count = 5 + stream_.Below(6);
    Numbers given(count * from), many(count * to), one(to);
    for (double &number : given) number = static_cast<double>(stream_.Below(33)) / 16 - 1;
    const ad_status status = (is_forward ? ad_jacobian_matrix : ad_matrix_jacobian)(
        tape, Results, n, x_.data(), m_, count, given.data(), nullptr, many.data(), &f);
    if (status != AD_OK) return ad_tape_message(tape);
    tally_.pushes += is_forward;
    tally_.single_runs += is_forward && f.runs == 1;
    for (int64_t d : {int64_t{stream_.Below(count - 1)}, count - 1}) {
      if ((is_forward ? ad_jacobian_vector : ad_vector_jacobian)(tape, Results, n, x_.data(), m_,
                                                                 given.data() + d * from, nullptr,
                                                                 one.data(), &f) != AD_OK)
        return ad_tape_message(tape);
      const std::string fault = Compare(many.data() + d * to, one);
      if (!fault.empty()) return "direction " + std::to_string(d) + ", " + fault;
    }
    return "";
  }

  // Whether infinities cancel depends on the order of the products, so only numbers are compared.
  std::string Compare(const double *found, const Numbers &wanted) {
    double size = 1;
    for (double number : wanted)
      size = std::isfinite(number) ? std::fmax(size, std::fabs(number)) : size;
    for (size_t k = 0; k < wanted.size(); k++) {
      const bool counts = std::isfinite(found[k]) && std::isfinite(wanted[k]);
      tally_.skipped += std::isfinite(found[k]) != std::isfinite(wanted[k]);
      tally_.compared += counts;
      tally_.nonzero += counts && std::fabs(wanted[k]) > 1e-6 * size;
      if (counts && std::fabs(found[k] - wanted[k]) > 1e-9 * size)
        return "entry " + std::to_string(k) + " is " + Shortest(found[k]) + ", not " +
               Shortest(wanted[k]);
    }
    return "";
  }

  const Program &program_;
  Stream stream_;
  Numbers x_;
  int64_t m_;
  ManyTally &tally_;
};

}  // namespace random_programs

#endif
