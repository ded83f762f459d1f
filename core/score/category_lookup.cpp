#include "core/score/category_lookup.hpp"

#include "core/base/say.hpp"
#include "core/model/model_data.hpp"

namespace batchbayes::detail {

CategoryLookup::CategoryLookup(const Model& model)
    : model_(model), warned_(model.categories().size()) {
  for (std::int32_t j = 0; j < std::ssize(model.categories()); ++j) {
    if (model.data().family(j) == Family::categorical) columns_.push_back(j);
    for (const std::string& name : model.categories()[j]) index_.add(j, name, true);
  }
}

void CategoryLookup::for_each_encoded(const MatrixView& x, const ComputeBackend& backend,
                                      const WarningHandler& on_warning, const Work& work) {
  check_no_categories(x, model_.features(), columns_);
  const CategoryTables tables = index_.tables(x, columns_);
  auto encoder = borrow_encoder(backend);
  for_each_block(x, [&](const MatrixView& block, Index first, RowBuffer& buffer) {
    const EncodedRows encoded = encoder->encode(buffer.dense(block), {}, tables);
    warn_of(x, encoded.unknown, on_warning);
    work(encoded.x, first);
  });
  const std::scoped_lock lock(mutex_);
  idle_encoders_.emplace(backend.id(), std::move(encoder));
}

std::unique_ptr<CategoryEncoder> CategoryLookup::borrow_encoder(const ComputeBackend& backend) {
  const std::scoped_lock lock(mutex_);
  auto idle = idle_encoders_.extract(backend.id());
  return idle ? std::move(idle.mapped()) : backend.make_encoder();
}

void CategoryLookup::warn_of(const MatrixView& x, std::span<const UnknownCategory> unknown,
                             const WarningHandler& on_warning) {
  const std::scoped_lock lock(mutex_);
  for (const UnknownCategory& category : unknown) {
    const std::string name = category_name(x, category);
    const Index feature = category.cell % x.columns;
    if (warned_[feature]) continue;
    warned_[feature] = true;
    warn(on_warning, say("feature '{}' has the value '{}', which was not seen in training; it is "
                         "skipped, as are any others in that feature",
                         a_feature(model_.features()[feature]), name));
  }
}

}  // namespace batchbayes::detail
