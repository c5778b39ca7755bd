millrace_add_program(bench_step step.cpp)
millrace_add_program(bench_feeding feeding.cpp)

find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(bench_micro micro.cpp)
  target_link_libraries(bench_micro PRIVATE millrace_strict benchmark::benchmark_main)
endif()

add_executable(bench_loader loader.cpp)
target_link_libraries(bench_loader PRIVATE millrace_strict example_command_line millrace::image)

foreach(name growth nist sequences solver ranks tables)
  if(millrace_mpi_FOUND OR NOT name STREQUAL "ranks")
    add_executable(bench_${name} ${name}.cpp)
    target_link_libraries(bench_${name} PRIVATE millrace_strict example_command_line $<$<STREQUAL:${name},ranks>:millrace::mpi>)
  endif()
endforeach()

# It takes g++'s calls before each load and store, and links no sanitizer: see gpu_counts/traffic.cpp.
include(${PROJECT_SOURCE_DIR}/tests/cuda/double/double.cmake)
if(TARGET cuda_double AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_executable(bench_gpu_counts EXCLUDE_FROM_ALL gpu_counts/main.cpp gpu_counts/traffic.cpp)
  set_source_files_properties(gpu_counts/main.cpp PROPERTIES COMPILE_OPTIONS "-O1;-fsanitize=thread")
  target_include_directories(bench_gpu_counts PRIVATE .)
  target_link_libraries(bench_gpu_counts PRIVATE millrace_strict example_command_line cuda_double)
endif()
