add_executable(unit_tests
  arguments_test.cpp
  container_test.cpp
  cross_check_test.cpp
  diagnostic_test.cpp
  pruning_test.cpp
  overlap_test.cpp
  fuzz_replay_test.cpp
  jobs_test.cpp
  large_test.cpp
  model_file_test.cpp
  selection_test.cpp
  statistics_test.cpp
  text_records_test.cpp)
target_link_libraries(unit_tests PRIVATE fuzz_targets test_support GTest::gmock_main)
optimise_lightly(unit_tests)
precompile(unit_tests <gmock/gmock.h>)
add_gtests(unit_tests unit unit)
