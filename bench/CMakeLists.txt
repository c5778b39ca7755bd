millrace_add_program(bench_step step.cpp)

find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(bench_micro micro.cpp)
  target_link_libraries(bench_micro PRIVATE millrace_strict benchmark::benchmark_main)
endif()

add_executable(bench_loader loader.cpp)
target_include_directories(bench_loader PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(bench_loader PRIVATE millrace_strict millrace::image)

foreach(name nist solver ranks)
  if(millrace_mpi_FOUND OR NOT name STREQUAL "ranks")
    add_executable(bench_${name} ${name}.cpp)
    target_include_directories(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR}/examples)
    target_link_libraries(bench_${name} PRIVATE millrace_strict $<$<STREQUAL:${name},ranks>:millrace::mpi>)
  endif()
endforeach()
