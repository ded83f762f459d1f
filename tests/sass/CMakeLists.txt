# Holds the loops that stage rows to a number of loads in flight, in their sm_90 machine code.
# tools/loads_in_flight.py says what is counted.
set(least_in_flight 8)

# A file of cuda/kernels, and its kernels that stage dense rows. Every instance of a template is checked.
set(staging_kernels
  around_products:centre_copies
  centre_rows:centre
  class_bounds:bound_classes
  class_moments:reduce_segments
  class_sums:sum_terms:sum_terms_and_finish
  counts:sum_segments
  logistic:fused_pass
  pile_rows:copy_to_pile
  row_lengths:measure_rows:scale_rows
  scatter:segment_scatter
  spectral_distances:project_and_square
  stack_rows:stack_residuals
  tensor_scores:tensor_scores
  triangular_distances:whiten_and_square
  widen_rows:widen)

if(NOT BATCHBAYES_HAS_CUDA)
  add_test(NAME loads-in-flight COMMAND ${CMAKE_COMMAND} -E echo "skipped: machine code needs nvcc")
  set_tests_properties(loads-in-flight PROPERTIES
    LABELS cuda-traffic SKIP_REGULAR_EXPRESSION skipped)
  return()
endif()

# Further arguments are the kernels.
function(check_loads name source)
  add_test(NAME loads-in-flight/${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${BATCHBAYES_PYTHON} -m tools.loads_in_flight ${source} ${ARGN}
      --at-least ${least_in_flight} --nvcc ${CMAKE_CUDA_COMPILER})
  set_tests_properties(loads-in-flight/${name} PROPERTIES
    LABELS cuda-traffic SKIP_REGULAR_EXPRESSION "nvdisasm is not installed")
endfunction()

foreach(entry ${staging_kernels})
  string(REPLACE : ";" entry ${entry})
  list(POP_FRONT entry file)
  check_loads(${file} cuda/kernels/${file}.cu ${entry})
endforeach()

# Each planted loop gets its known figure, in the order of their names, and only the first is enough.
set(figures
  "eight_together: 8 in flight"
  "four_of_either_type: 4 in flight"
  "in_series: 1 in flight"
  "one_type_in_series: 1 in flight"
  "only_parameters_together: 1 in flight"
  "outside_any_loop: no loop"
  "seven_together: 7 in flight"
  "Fewer than 8 loads of rows in flight: four_of_either_type")
list(JOIN figures "[^\n]*\n" figures)
check_loads(planted/figures tests/sass/planted_loads.cu)
set_tests_properties(loads-in-flight/planted/figures PROPERTIES PASS_REGULAR_EXPRESSION "${figures}")

check_loads(planted/seven_fail_the_check tests/sass/planted_loads.cu seven_together)
set_tests_properties(loads-in-flight/planted/seven_fail_the_check PROPERTIES WILL_FAIL ON)
