// Plain C++ calls that python_calls.py loads, so that they share its process and its arrays.
#include <optional>

#include <batchbayes/batchbayes.hpp>

namespace {

using namespace batchbayes;

std::optional<Model> fitted;
std::optional<Scorer> scorer;

}  // namespace

extern "C" void fit_rows(const char* model, const float* x, const std::int32_t* labels, Index rows,
                         Index features) {
  fitted.reset();
  fitted = fit({x, rows, features}, std::span(labels, rows), {.model = parse_model_kind(model)},
               {.backend = Backend::cpu});
}

extern "C" void prepare_scoring() {
  scorer.emplace(fitted.value(), Execution{.backend = Backend::cpu});
}

/// Returns the first posterior.
extern "C" float score_rows(const float* x, Index rows, Index features) {
  return scorer.value().predict<float>({x, rows, features}, {.proba = true}).proba[0];
}
