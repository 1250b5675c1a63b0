// Stacked layers of shallow water on an unstructured mesh, with thicknesses in the cells and normal
// velocities on the edges. It knows nothing of derivatives.
#ifndef OCEAN_MODEL_HPP
#define OCEAN_MODEL_HPP

#include <cmath>

#include "types.hpp"

constexpr int Side = 16, NCells = Side * Side, NEdges = 2 * NCells, EdgesPerCell = 4, NLevels = 4;
constexpr int NSteps = 40, Gauge = 5 * Side + 7;
constexpr double Gravity = 9.81, Spacing = 1000, LayerDepth = 10, TimeStep = 10;

// A periodic plane with a shelf. The flow on an edge is positive from its first cell to its second.
struct Setup {
  Input<int **> cellsOnEdge{"cellsOnEdge", NEdges, 2};
  Input<int **> edgesOnCell{"edgesOnCell", NCells, EdgesPerCell};
  Input<int *> levelsOnCell{"levelsOnCell", NCells};
  Input<double **> thickness{"thickness", NCells, NLevels};

  // `raised` is added to the top layer of the cell at the gauge.
  explicit Setup(double raised = 0) {
    const auto cells = Kokkos::create_mirror_view(cellsOnEdge);
    const auto edges = Kokkos::create_mirror_view(edgesOnCell);
    const auto levels = Kokkos::create_mirror_view(levelsOnCell);
    const auto layers = Kokkos::create_mirror_view(thickness);
    for (int cell = 0; cell < NCells; cell++) {
      const int i = cell / Side, j = cell % Side;
      const int beyond[] = {i * Side + (j + 1) % Side, (i + 1) % Side * Side + j};
      for (int way = 0; way < 2; way++) {
        const int edge = 2 * cell + way;
        cells(edge, 0) = cell;
        cells(edge, 1) = beyond[way];
        edges(cell, way) = edges(beyond[way], 2 + way) = edge;
      }
      levels(cell) = j < 3 * Side / 4 ? NLevels : NLevels / 2;
      for (int k = 0; k < levels(cell); k++) layers(cell, k) = LayerDepth;
      layers(cell, 0) += std::exp(-((i - 6.3) * (i - 6.3) + (j - 5.6) * (j - 5.6)) / 8);
    }
    layers(Gauge, 0) += raised;
    Kokkos::deep_copy(cellsOnEdge, cells);
    Kokkos::deep_copy(edgesOnCell, edges);
    Kokkos::deep_copy(levelsOnCell, levels);
    Kokkos::deep_copy(thickness, layers);
  }
};

struct Ocean {
  Array2DInt cellsOnEdge, edgesOnCell;
  Array1DInt levelsOnCell;
  Array2DReal thickness, velocity{"velocity", NEdges, NLevels}, flux{"flux", NEdges, NLevels};
  Array1DReal surface{"surface", NCells};
  Real drag = 1e-3;
  int step = 0;

  explicit Ocean(const Setup &setup)
      : cellsOnEdge(fromInput(setup.cellsOnEdge)),
        edgesOnCell(fromInput(setup.edgesOnCell)),
        levelsOnCell(fromInput(setup.levelsOnCell)),
        thickness(fromInput(setup.thickness)) {}

  void findSurface() const {
    const auto h = thickness;
    const auto levels = levelsOnCell;
    const auto ssh = surface;
    parallelFor(
        "surface", NCells, KOKKOS_LAMBDA(Index cell) {
          Real height = 0;
          for (int k = 0; k < levels(cell); k++) height += h(cell, k) - LayerDepth;
          ssh(cell) = height;
        });
  }

  // A forward-backward step, with upwind fluxes and a quadratic drag.
  void advance() {
    findSurface();
    const auto h = thickness, u = velocity, f = flux;
    const auto ssh = surface;
    const auto cells = cellsOnEdge, edges = edgesOnCell;
    const auto levels = levelsOnCell;
    const Real friction = drag;
    parallelFor(
        "momentum", Bounds<2>({0, 0}, {NEdges, NLevels}), KOKKOS_LAMBDA(Index edge, Index k) {
          const Index from = cells(edge, 0), to = cells(edge, 1);
          f(edge, k) = 0;
          if (k >= levels(from) || k >= levels(to)) return;
          const Real speed = u(edge, k), slope = (ssh(to) - ssh(from)) / Spacing;
          const Real next = speed - TimeStep * (Gravity * slope + friction * speed * fabs(speed));
          u(edge, k) = next;
          f(edge, k) = next * (next > 0 ? h(from, k) : h(to, k));
        });
    parallelFor(
        "thickness", Bounds<2>({0, 0}, {NCells, NLevels}), KOKKOS_LAMBDA(Index cell, Index k) {
          for (int e = 0; e < EdgesPerCell; e++) {
            const Index edge = edges(cell, e);
            h(cell, k) += (e < 2 ? -TimeStep : TimeStep) / Spacing * f(edge, k);
          }
        });
    step++;
  }

  Real highestWater() const {
    findSurface();
    const auto ssh = surface;
    Real highest;
    parallelReduce(
        "highest water", NCells,
        KOKKOS_LAMBDA(Index cell, Real & most) {
          if (ssh(cell) > most) most = ssh(cell);
        },
        Kokkos::Max<Real>(highest));
    return highest;
  }
};

#endif
