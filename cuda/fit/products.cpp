// Products of one shape cross the bus together, and make one strided batch. A second factor that
// all of them share crosses once.
#include "cuda/fit/products.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "cuda/runtime/libraries.hpp"
#include "cuda/runtime/memory.hpp"

namespace batchbayes::cuda {
namespace {

using detail::Product;

class Multiplier {
 public:
  explicit Multiplier(const Stream& stream) : stream_(stream), libraries_(stream) {}

  void multiply_alike(std::span<const Product> products) {
    const Product& first = products[0];
    const Index width = first.a.columns;
    const Index a_size = first.a.count * width;
    const Index b_size = first.over_rows ? 0 : first.b.count * width;
    const Index result_size = first.over_rows ? width * width : first.a.count * first.b.count;
    const auto each = static_cast<double>(sizeof(double) * (a_size + b_size + result_size));
    require_device_memory(each, "multiplying matrices");
    constexpr Index most_matrices = 32768;
    const Index most =
        std::clamp<Index>(static_cast<Index>(free_device_bytes() / 4 / each), 1, most_matrices);
    for (; !products.empty(); products = products.subspan(std::min(most, std::ssize(products))))
      multiply_group(products.first(std::min(most, std::ssize(products))), a_size, b_size,
                     result_size);
  }

 private:
  void multiply_group(std::span<const Product> products, Index a_size, Index b_size,
                      Index result_size) {
    const Product& first = products[0];
    const Index count = std::ssize(products);
    const Index width = first.a.columns;
    const bool shares_b = std::ranges::all_of(
        products, [&](const Product& one) { return one.b.values == first.b.values; });
    const Index b_count = b_size == 0 ? 0 : shares_b ? 1 : count;
    double* a = factors_.reserve(count * a_size + b_count * b_size);
    double* b = a + count * a_size;
    double* results = results_.reserve(count * result_size);
    std::vector<Piece> pieces;
    pieces.reserve(count + b_count);
    for (Index i = 0; i < count; ++i)
      pieces.emplace_back(a + i * a_size, products[i].a.values, a_size);
    for (Index i = 0; i < b_count; ++i)
      pieces.emplace_back(b + i * b_size, products[i].b.values, b_size);
    transfer(pieces, cudaMemcpyHostToDevice, stream_);
    if (first.over_rows) {
      libraries_.multiply<double>({a, width, a_size, true}, {a, width, a_size},
                                  {results, width, result_size},
                                  {width, width, first.a.count, count});
    } else {
      libraries_.multiply<double>({a, width, a_size}, {b, width, shares_b ? 0 : b_size, true},
                                  {results, first.b.count, result_size},
                                  {first.a.count, first.b.count, width, count});
    }
    pieces.clear();
    for (Index i = 0; i < count; ++i)
      pieces.emplace_back(products[i].result, results + i * result_size, result_size);
    transfer(pieces, cudaMemcpyDeviceToHost, stream_);
  }

  const Stream& stream_;
  Libraries libraries_;
  DeviceBuffer<double> factors_;
  DeviceBuffer<double> results_;
};

}  // namespace

void form_products(std::span<const Product> products, const Stream& stream) {
  std::map<std::array<Index, 3>, std::vector<Product>> by_shape;
  for (const Product& one : products)
    by_shape[{one.a.count, one.a.columns, one.over_rows ? 0 : one.b.count}].push_back(one);
  Multiplier multiplier(stream);
  const DrainOnExit drain(stream);
  for (const auto& [shape, alike] : by_shape) multiplier.multiply_alike(alike);
}

}  // namespace batchbayes::cuda
