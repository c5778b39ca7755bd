find_package(doctest REQUIRED)
set(MILLRACE_KERNEL_FLAGS "" CACHE STRING "Flags for the tests that hold kernels of their own, after those for all the tests")

set(CMAKE_PCH_PROLOGUE "")  # which would make system headers of ours, and hide their warnings
add_library(test_precompiled OBJECT support/precompiled.cpp)
target_link_libraries(test_precompiled PRIVATE millrace_strict)
target_precompile_headers(test_precompiled PRIVATE support/precompiled.hpp)

add_library(test_main OBJECT support/main.cpp)
target_compile_definitions(test_main PUBLIC
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS MILLRACE_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_include_directories(test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_main PUBLIC millrace::gzip millrace::image millrace::interop doctest::doctest)

# Compiles a program's files as one, so that they share their templates. Unless the program holds KERNELS that must be
# optimised, a precompiled header also spares it the parsing of the library.
function(use_shared_work target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${target} PRIVATE millrace_strict)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  if("KERNELS" IN_LIST ARGN)
    target_compile_options(${target} PRIVATE ${MILLRACE_KERNEL_FLAGS})
  elseif(NOT MILLRACE_HEADER_ONLY_PROGRAMS)
    target_precompile_headers(${target} REUSE_FROM test_precompiled)
  endif()
endfunction()

# Ninja starts on the targets in the order of their definitions, and this one takes the longest.
include(cuda/programs.cmake)

# One program for each area of the library.
foreach(group train branches sequences attention data nn engine solvers parallel backend io optim core promises)
  file(GLOB sources CONFIGURE_DEPENDS ${group}/*.cpp)
  add_executable(test_${group} ${sources})
  target_link_libraries(test_${group} PRIVATE test_main)
  if(group STREQUAL "backend")
    use_shared_work(test_${group} KERNELS)
  else()
    use_shared_work(test_${group})
  endif()
  add_test(NAME ${group} COMMAND test_${group})
endforeach()

add_library(test_allocations OBJECT support/allocations.cpp)
target_include_directories(test_allocations PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_train PRIVATE test_allocations)
target_link_libraries(test_solvers PRIVATE test_allocations)
target_link_libraries(test_attention PRIVATE test_allocations)
target_link_libraries(test_sequences PRIVATE test_allocations millrace::audio)

add_subdirectory(compile_errors)

if(millrace_mpi_FOUND)
  add_executable(test_mpi mpi/ranks.cpp)
  target_link_libraries(test_mpi PRIVATE millrace::mpi)
  use_shared_work(test_mpi)
  add_test(NAME mpi COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mpi/check.sh $<TARGET_FILE:test_mpi>)
endif()

add_executable(test_interop interop/write_files.cpp)
target_link_libraries(test_interop PRIVATE millrace::interop)
target_compile_definitions(test_interop PRIVATE DOCTEST_CONFIG_DISABLE)
use_shared_work(test_interop)
add_test(NAME interop COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/interop/check.sh $<TARGET_FILE:test_interop>)

get_directory_property(examples DIRECTORY ${PROJECT_SOURCE_DIR}/examples BUILDSYSTEM_TARGETS)
add_custom_target(test_examples)
add_dependencies(test_examples ${examples})
foreach(example IN LISTS examples)
  use_shared_work(${example})
endforeach()
foreach(part images training series sequences)
  add_test(NAME examples.${part} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples/${part}.sh $<TARGET_FILE_DIR:fashion_mnist>)
endforeach()
