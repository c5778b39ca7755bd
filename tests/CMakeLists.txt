find_package(doctest REQUIRED)

add_library(test_kernels STATIC support/kernels.cpp)
target_include_directories(test_kernels PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_kernels PUBLIC millrace_strict)
target_compile_options(test_kernels INTERFACE "SHELL:-include ${CMAKE_CURRENT_SOURCE_DIR}/support/kernels.hpp")

add_library(test_main OBJECT support/main.cpp)
target_compile_definitions(test_main PUBLIC
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS MILLRACE_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_link_libraries(test_main PUBLIC test_kernels millrace::gzip millrace::image millrace::interop doctest::doctest)

# One program for each folder of the library. All but the kernels' own are compiled at -O1, in two thirds of the time.
foreach(group core backend io nn optim data train parallel solvers)
  file(GLOB sources CONFIGURE_DEPENDS ${group}/*.cpp)
  add_executable(test_${group} ${sources})
  target_link_libraries(test_${group} PRIVATE test_main)
  if(NOT group STREQUAL "backend")
    target_compile_options(test_${group} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
  add_test(NAME ${group} COMMAND test_${group})
endforeach()

add_library(test_allocations OBJECT support/allocations.cpp)
target_include_directories(test_allocations PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_train PRIVATE test_allocations)
target_link_libraries(test_solvers PRIVATE test_allocations)

# Here for the linter. fuzz/run builds it for use.
add_library(fuzzer OBJECT EXCLUDE_FROM_ALL fuzz/fuzzer.cpp)
target_link_libraries(fuzzer PRIVATE test_main)

add_subdirectory(compile_errors)
add_subdirectory(cuda)

if(millrace_mpi_FOUND)
  add_executable(test_mpi mpi/ranks.cpp)
  target_link_libraries(test_mpi PRIVATE test_kernels millrace::mpi)
  target_compile_options(test_mpi PRIVATE $<$<CONFIG:Release>:-O1>)
  add_test(NAME mpi COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mpi/check.sh $<TARGET_FILE:test_mpi>)
endif()

add_executable(test_interop interop/write_files.cpp)
target_link_libraries(test_interop PRIVATE test_kernels millrace::interop)
target_compile_definitions(test_interop PRIVATE DOCTEST_CONFIG_DISABLE)
target_compile_options(test_interop PRIVATE $<$<CONFIG:Release>:-O1>)
add_test(NAME interop COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/interop/check.sh $<TARGET_FILE:test_interop>)

get_directory_property(examples DIRECTORY ${PROJECT_SOURCE_DIR}/examples BUILDSYSTEM_TARGETS)
add_custom_target(test_examples)
add_dependencies(test_examples ${examples})
foreach(example IN LISTS examples)
  target_link_libraries(${example} PRIVATE test_kernels)
  target_compile_options(${example} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
add_test(NAME examples COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples.sh $<TARGET_FILE_DIR:fashion_mnist>)

add_custom_target(test_package)
add_test(NAME package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check.sh ${PROJECT_SOURCE_DIR} ${CMAKE_CXX_COMPILER})
