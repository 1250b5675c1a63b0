// The shallow-water example's physics, against the theory of long waves.
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "wave.hpp"

namespace {

constexpr double kLength = 3000, kSeaDepth = 30, kHeight = 0.01;

// The highest water at the wall, for a low wave on a bed that slopes evenly up to it.
double HeightAtTheWall(double wall_depth, double duration) {
  const model m{2, 100, 0, 2, kLength / 100, kSeaDepth, duration, kHeight, 50};
  std::vector<double> depths;
  for (int i = 0; i < m.rows + 2; i++)
    for (int j = 0; j < m.columns + 2; j++)
      depths.push_back(kSeaDepth + (wall_depth - kSeaDepth) * (j - 0.5) * m.spacing / kLength);
  const adfold::tape tape;
  const Field depth(ad_array_constant(tape, ad_shape(m.rows + 2, m.columns + 2), depths.data()));
  double highest[2] = {NAN, NAN};
  EXPECT_EQ(ad_array_values(wave(m, depth).run(tape, 1).array(), highest), AD_OK);
  EXPECT_EQ(highest[0], highest[1]);
  return highest[0];
}

TEST(ShallowWater, AWallDoublesAWave) {
  EXPECT_NEAR(HeightAtTheWall(kSeaDepth, 220) / kHeight, 2, 0.04);
}

TEST(ShallowWater, HalfOfTheWaveHasArrivedWhenItsSpeedSays) {
  double crossing = kLength / std::sqrt(9.81 * kSeaDepth);
  EXPECT_NEAR(HeightAtTheWall(kSeaDepth, crossing + 50.0 / 4) / kHeight, 1, 0.15);
}

TEST(ShallowWater, AWaveGrowsByGreensLaw) {
  EXPECT_NEAR(HeightAtTheWall(15, 250) / kHeight, 2 * std::pow(kSeaDepth / 15, 0.25), 0.07);
}

}  // namespace
