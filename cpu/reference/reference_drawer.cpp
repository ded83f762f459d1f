#include <algorithm>

#include "cpu/reference/reference_backend.hpp"

namespace batchbayes::detail {
namespace {

class ReferenceDrawer final : public Drawer {
 public:
  explicit ReferenceDrawer(DrawTables tables) : tables_(std::move(tables)) {}

  void draw(Index first_row, std::span<std::int32_t> labels,
            std::span<double> values) const override {
    const DrawPlan plan = tables_.plan(in_place);
    std::fill(values.begin(), values.end(), 0);
    for (Index row = 0; row < std::ssize(labels); ++row) {
      const RandomStream random(plan.seed, first_row + row);
      const Index k = labels[row] = plan.class_of(random);
      double* out = &values[row * plan.features];
      if (plan.draws_words()) plan.add_words(k, random, out);
      for (Index j = 0; !plan.draws_words() && j < plan.features; ++j) {
        const double first = DrawPlan::first_of(random, j);
        out[j] = plan.value(k, j, first, standard_normal(first, DrawPlan::second_of(random, j)));
      }
    }
  }

 private:
  DrawTables tables_;
};

}  // namespace

std::unique_ptr<Drawer> make_reference_drawer(DrawTables tables) {
  return std::make_unique<ReferenceDrawer>(std::move(tables));
}

}  // namespace batchbayes::detail
