set(host_sources
  accumulator.cpp
  ceilings.cpp
  counter.cpp
  cuda_backend.cpp
  device_covariances.cpp
  device_form.cpp
  drawer.cpp
  encoder.cpp
  evaluator.cpp
  factors.cpp
  measurer.cpp
  objective.cpp
  result_stage.cpp
  row_grouper.cpp
  runtime/check.cpp
  runtime/device_scope.cpp
  runtime/libraries.cpp
  runtime/memory.cpp
  runtime/tile_feeder.cpp
  runtime/tile_size.cpp
  scorer.cpp
  tensor_triangles.cpp
  tile_reducer.cpp
  versions.cpp)
set(kernel_sources
  kernels/categories.cu
  kernels/centre_rows.cu
  kernels/class_moments.cu
  kernels/class_sums.cu
  kernels/counts.cu
  kernels/draws.cu
  kernels/epilogue.cu
  kernels/group_rows.cu
  kernels/logistic.cu
  kernels/metrics.cu
  kernels/ordered_sums.cu
  kernels/row_lengths.cu
  kernels/scatter.cu
  kernels/spectral_distances.cu
  kernels/table_terms.cu
  kernels/tensor_scatter.cu
  kernels/tensor_scores.cu
  kernels/triangles.cu
  kernels/triangular_distances.cu)

add_library(batchbayes_cuda MODULE ${host_sources} ${kernel_sources})
target_link_libraries(batchbayes_cuda PRIVATE
  batchbayes batchbayes_internal TBB::tbb CUDA::cudart_static CUDA::cublas CUDA::cusolver)
# Kernels call the core's constexpr functions.
target_compile_options(batchbayes_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-lineinfo>")
# Their sums have to stay in registers. For older cards they are empty, which leaves parts unused.
set_source_files_properties(kernels/tensor_scatter.cu kernels/tensor_scores.cu PROPERTIES
  COMPILE_OPTIONS "-Xptxas=--warn-on-spills,--warn-on-local-memory-usage;--diag-suppress=177")
target_link_options(batchbayes_cuda PRIVATE LINKER:--no-undefined)

# The tests compile the same files for the host.
list(TRANSFORM host_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(TRANSFORM kernel_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(BATCHBAYES_CUDA_HOST_SOURCES ${host_sources} PARENT_SCOPE)
set(BATCHBAYES_CUDA_KERNEL_SOURCES ${kernel_sources} PARENT_SCOPE)
