// Second derivatives and patterns of the random programs. The point is moved off the ties, and
// products with the Hessian are held to differences of the gradient, which the oracle vouches for.
#ifndef ADFOLD_TESTS_RANDOM_SECOND_ORDER_HPP
#define ADFOLD_TESTS_RANDOM_SECOND_ORDER_HPP

#include <cmath>
#include <utility>

#include "random/judge.hpp"

namespace random_programs {

struct SecondTally {
  int64_t programs = 0, compared = 0, nonzero = 0, nans = 0, skipped = 0;
  int64_t symmetries = 0, covered = 0;
};

class SecondTrial {
 public:
  SecondTrial(const Program &program, uint64_t seed, SecondTally &tally)
      : program_(program), stream_(seed), seeds_(SeedsOf(program)), tally_(tally) {
    for (const Array &array : program.arrays)
      for (size_t k = 0; k < array.values.size() && array.IsActive(); k++)
        x_.push_back(array.values[k] + 0.01 * Random());
    for (Numbers *direction : {&v_, &u_})
      for (size_t k = 0; k < x_.size(); k++) direction->push_back(Random());
  }

  // What is wrong, or "". `compiler` is an executor, or null.
  std::string Run(const char *compiler) {
    // Where a derivative is stopped or replaced, the gradient's differences are not its derivative.
    for (const Expression &e : program_.expressions)
      if (e.operation && e.operation->kind == Operation::kControl) return "";
    if (x_.empty() || !TakeDifferences()) return "";
    tally_.programs++;
    std::vector<Way> ways = {{Form::kScalar, Mode::kPlain},
                             {Form::kKernel, Mode::kPlain, compiler ? compiler : "simd"},
                             {stream_.Below(2) ? Form::kLoop : Form::kUserThreads, Mode::kPlain},
                             {Form::kMixed, Mode::kPlain, stream_.Below(4) ? "simd" : "reference"}};
    ways[1].checkpoints = program_.steps > 1 && stream_.Below(2);
    ways[2].threads = stream_.Below(8) ? 1 : 3;
    ways[3].checkpoints = program_.steps > 1;
    for (size_t k = 0; k < ways.size(); k++) {
      std::string fault = JudgeProduct(ways[k], k < 2);
      if (fault.empty() && k < 2 && x_.size() < 300) fault = JudgePatterns(ways[k]);
      if (!fault.empty()) return "way " + std::to_string(k) + ": " + fault;
    }
    return "";
  }

 private:
  double Random() { return static_cast<double>(stream_.Below(1 << 30)) * 0x1p-29 - 1; }

  static double Size(const Numbers &numbers) {
    double size = 0;
    for (double x : numbers) size = std::isfinite(x) ? std::fmax(size, std::fabs(x)) : size;
    return size;
  }

  // An entry counts if the differences to both sides agree, which they do not at a kink or a pole.
  bool TakeDifferences() {
    const double step = 0x1p-20;
    Numbers gradients[3];
    Subject subject(program_, {Form::kScalar, Mode::kPlain});
    for (int side = 0; side < 3; side++) {
      Numbers moved = x_;
      for (size_t k = 0; k < x_.size(); k++) moved[k] += (side - 1) * step * v_[k];
      gradients[side].resize(x_.size());
      if (ad_gradient(subject.tape(), Subject::WeightedSum, Count(x_), moved.data(), nullptr,
                      gradients[side].data(), &subject) != AD_OK)
        return false;
    }
    gradient_ = gradients[1];
    for (size_t k = 0; k < x_.size(); k++) {
      const double behind = (gradient_[k] - gradients[0][k]) / step;
      const double ahead = (gradients[2][k] - gradient_[k]) / step;
      const double bend = std::fabs(ahead - behind), rounding = 1e-7 * (1 + Size(gradient_));
      wanted_.push_back((ahead + behind) / 2);
      tolerances_.push_back(bend <= 1e-3 * std::fabs(ahead) + rounding ? bend + 10 * rounding
                                                                       : NAN);
    }
    return true;
  }

  std::string JudgeProduct(const Way &way, bool tries_symmetry) {
    Subject subject(program_, way);
    Numbers product(x_.size()), other = product, gradient = product;
    if (ad_hessian_vector(subject.tape(), Subject::WeightedSum, Count(x_), x_.data(), v_.data(),
                          nullptr, gradient.data(), product.data(), &subject) != AD_OK)
      return ad_tape_message(subject.tape());
    bool is_smooth = true;
    if (way.form == Form::kScalar) on_scalars_ = product;
    for (size_t k = 0; k < x_.size(); k++) {
      const bool counts = std::isfinite(tolerances_[k]);
      if (counts && std::isfinite(on_scalars_[k]) && !std::isfinite(product[k]))
        return "entry " + std::to_string(k) + " of the product is " + Shortest(product[k]) +
               ", and on scalars " + Shortest(on_scalars_[k]);
      is_smooth &= counts && std::isfinite(product[k]);
      (!counts ? tally_.skipped : std::isfinite(product[k]) ? tally_.compared : tally_.nans)++;
      if (!counts || !std::isfinite(product[k])) continue;
      tally_.nonzero += std::fabs(wanted_[k]) > 100 * tolerances_[k];
      if (std::fabs(product[k] - wanted_[k]) > tolerances_[k])
        return "entry " + std::to_string(k) + " of the product is " + Shortest(product[k]) +
               ", not " + Shortest(wanted_[k]);
      if (std::fabs(gradient[k] - gradient_[k]) > tolerances_[k])
        return "entry " + std::to_string(k) + " of the gradient is " + Shortest(gradient[k]) +
               ", not " + Shortest(gradient_[k]);
    }
    if (!is_smooth || !tries_symmetry) return "";
    ad_hessian_vector(subject.tape(), Subject::WeightedSum, Count(x_), x_.data(), u_.data(),
                      nullptr, nullptr, other.data(), &subject);
    double gap = 0;
    for (size_t k = 0; k < x_.size(); k++) gap += u_[k] * product[k] - v_[k] * other[k];
    tally_.symmetries++;
    return std::fabs(gap) > 1e-9 * Count(x_) * (1 + Size(product) + Size(other) + Size(gradient))
               ? "the Hessian is not symmetric: " + Shortest(gap)
               : "";
  }

  // A product with a unit vector is a column, and with a seed of one a row. A kernel's pattern is
  // found at another point, where selects and masks come out differently.
  std::string JudgePatterns(const Way &way) {
    Subject subject(program_, way);
    const int64_t n = Count(x_), m = Count(seeds_);
    Numbers elsewhere = x_;
    bool has_branches = way.form != Form::kKernel;  // an index that inputs may change is one
    for (const Expression &e : program_.expressions)
      has_branches |= e.kind == Expression::kFloor || e.kind == Expression::kChoose;
    for (double &number : elsewhere) number += has_branches ? 0 : Random();
    for (ad_sparse_kind kind : {AD_SPARSE_JACOBIAN, AD_SPARSE_HESSIAN}) {
      ad_sparse *sparse = nullptr;
      if (ad_sparse_create(subject.tape(), kind, Subject::Results, n, elsewhere.data(), m, &sparse,
                           &subject) != AD_OK)
        return ad_tape_message(subject.tape());
      const ad_pattern p = ad_sparse_pattern(sparse);
      const int64_t row = stream_.Below(p.row_count);
      Numbers unit(p.row_count), entries(n);
      unit[row] = 1;
      if (kind == AD_SPARSE_JACOBIAN)
        ad_vector_jacobian(subject.tape(), Subject::Results, n, x_.data(), m, unit.data(), nullptr,
                           entries.data(), &subject);
      else
        ad_hessian_vector(subject.tape(), Subject::WeightedSum, n, x_.data(), unit.data(), nullptr,
                          nullptr, entries.data(), &subject);
      for (int64_t k = p.offsets[row]; k < p.offsets[row + 1]; k++)
        tally_.covered += std::exchange(entries[p.columns[k]], 0) != 0;
      ad_sparse_destroy(sparse);
      for (int64_t k = 0; k < n; k++)
        if (std::fabs(entries[k]) > 1e-100)
          return "pattern " + std::to_string(kind) + " lacks " + Shortest(entries[k]) + " at " +
                 std::to_string(row) + ", " + std::to_string(k);
    }
    return "";
  }

  const Program &program_;
  Stream stream_;
  Numbers seeds_, x_, v_, u_, gradient_, wanted_, tolerances_, on_scalars_;
  SecondTally &tally_;
};

}  // namespace random_programs

#endif
