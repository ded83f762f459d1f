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

# The plain host harness links these objects too.
add_library(batchbayes_cuda_host OBJECT ${host_sources})
precompile(batchbayes_cuda_host)
set_target_properties(batchbayes_cuda_host PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(batchbayes_cuda_host PUBLIC batchbayes batchbayes_internal TBB::tbb CUDA::toolkit)
# Kernels call the core's constexpr functions.
target_compile_options(batchbayes_cuda_host INTERFACE
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-lineinfo>")

add_library(batchbayes_cuda MODULE ${kernel_sources})
target_link_libraries(batchbayes_cuda PRIVATE
  batchbayes_cuda_host CUDA::cudart_static CUDA::cublas CUDA::cusolver)
# Their sums have to stay in registers. For older cards they are empty, which leaves parts unused.
set_source_files_properties(kernels/tensor_scatter.cu kernels/tensor_scores.cu PROPERTIES
  COMPILE_OPTIONS "-Xptxas=--warn-on-spills,--warn-on-local-memory-usage;--diag-suppress=177")
target_link_options(batchbayes_cuda PRIVATE LINKER:--no-undefined)

# Only these differ by architecture, so a build for one still checks them for the older ones.
if(BATCHBAYES_TESTS AND NOT "75-real" IN_LIST CMAKE_CUDA_ARCHITECTURES)
  add_library(older_tensor_kernels OBJECT kernels/tensor_scatter.cu kernels/tensor_scores.cu)
  target_link_libraries(older_tensor_kernels PRIVATE batchbayes_cuda_host)
  set_target_properties(older_tensor_kernels PROPERTIES CUDA_ARCHITECTURES "75-real;80-real")
endif()

# The tests compile the same files for the host.
list(TRANSFORM host_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(TRANSFORM kernel_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(BATCHBAYES_CUDA_HOST_SOURCES ${host_sources} PARENT_SCOPE)
set(BATCHBAYES_CUDA_KERNEL_SOURCES ${kernel_sources} PARENT_SCOPE)
