// The epilogue as kernels of its own, over distances in device memory.
#include "cuda/kernels/epilogue.hpp"

#include "cuda/kernels/finish_row.cuh"

namespace batchbayes::cuda {
namespace {

template <Real T>
__global__ void __launch_bounds__(block_threads) find_nearest(Epilogue<T> e, int* nearest) {
  const RowLanes<T> row = row_in_grid(e);
  const int k = row.nearest().index;
  // A row of NaN has no nearest class, and is caught later.
  if (row.leads()) nearest[row.i] = k < e.classes ? k : 0;
}

template <Real T>
__global__ void __launch_bounds__(block_threads) finish_rows(Epilogue<T> e) {
  finish_row(row_in_grid(e));
}

/// Each lane takes some of the decisions.
template <Real T>
__global__ void __launch_bounds__(block_threads) decide(Epilogue<T> e) {
  const RowLanes<T> row = row_in_grid(e);
  Ranked<T> safest;
  for (int decision = row.lane; decision < row.classes; decision += row.lanes) {
    T risk = 0;
    for (int k = 0; k < row.classes; ++k)
      risk +=
          e.losses[Index{k} * e.classes + decision] * e.posteriors[Index{row.i} * e.classes + k];
    safest.keep_first({-risk, decision});
  }
  safest.share(row.lanes);
  if (!row.leads()) return;
  if (e.results.labels != nullptr) e.results.labels[e.rows.row(row.i)] = safest.index;
  e.results.store(e.results.risk, e.rows.row(row.i), -safest.value);
}

}  // namespace

template <Real T>
void find_nearest_classes(const Epilogue<T>& epilogue, int* nearest, cudaStream_t stream) {
  launch_threads(find_nearest<T>, threads_for(epilogue), stream, epilogue, nearest);
}

template <Real T>
void write_results(const Epilogue<T>& epilogue, cudaStream_t stream) {
  launch_threads(finish_rows<T>, threads_for(epilogue), stream, epilogue);
  decide_by_risk(epilogue, stream);
}

template <Real T>
void decide_by_risk(const Epilogue<T>& epilogue, cudaStream_t stream) {
  if (epilogue.losses != nullptr)
    launch_threads(decide<T>, threads_for(epilogue), stream, epilogue);
}

template void find_nearest_classes(const Epilogue<float>&, int*, cudaStream_t);
template void find_nearest_classes(const Epilogue<double>&, int*, cudaStream_t);
template void decide_by_risk(const Epilogue<float>&, cudaStream_t);
template void decide_by_risk(const Epilogue<double>&, cudaStream_t);
template void write_results(const Epilogue<float>&, cudaStream_t);
template void write_results(const Epilogue<double>&, cudaStream_t);

}  // namespace batchbayes::cuda
