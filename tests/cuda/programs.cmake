# The CUDA backend's tests, as a part of tests/CMakeLists.txt.
include(cuda/double/double.cmake)
if(NOT TARGET cuda_double)
  message(NOTICE "There is no CUDA Toolkit with cuDNN, or no Boost.Context, so the CUDA backend's tests are left out")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS cuda/*.cpp cuda/over_double/*.cpp cuda/nccl/*.cpp)
if(NOT NCCL_INCLUDE_DIR)
  message(NOTICE "There is no NCCL, so the tests of replicas on GPUs are left out")
  list(FILTER sources EXCLUDE REGEX "(replicas|one_rank).cpp$")
endif()
add_executable(test_cuda ${sources})
target_link_libraries(test_cuda PRIVATE cuda_double)

add_executable(test_cuda_plans cuda/plans/h100.cpp)
target_link_libraries(test_cuda_plans PRIVATE ${CUDNN_LIBRARY})
target_include_directories(test_cuda_plans SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR})

use_shared_work(test_cuda KERNELS)
use_shared_work(test_cuda_plans)
foreach(group cuda cuda_plans)
  target_include_directories(test_${group} PRIVATE ${PROJECT_SOURCE_DIR}/bench ${PROJECT_SOURCE_DIR}/examples)
  target_link_libraries(test_${group} PRIVATE test_main)
  add_test(NAME ${group} COMMAND test_${group})
endforeach()
set_tests_properties(cuda PROPERTIES COST 1) # the longest, so it starts first

# cuDNN lists the engines that it compiles at run time only if a driver library loads. The toolkit's stub is enough.
find_library(CUDA_DRIVER_STUB cuda HINTS ${CUDAToolkit_LIBRARY_DIR}/stubs NO_DEFAULT_PATH REQUIRED)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/driver_stub)
file(CREATE_LINK ${CUDA_DRIVER_STUB} ${CMAKE_CURRENT_BINARY_DIR}/driver_stub/libcuda.so.1 SYMBOLIC)
set_tests_properties(cuda_plans PROPERTIES
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_append:${CMAKE_CURRENT_BINARY_DIR}/driver_stub)
