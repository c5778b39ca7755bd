# The library's interface targets. An optional one works where its dependency is found.
include(GNUInstallDirs)
find_package(Threads REQUIRED)
if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json 3.9 REQUIRED)
endif()

add_library(millrace INTERFACE)
add_library(millrace::millrace ALIAS millrace)
target_compile_features(millrace INTERFACE cxx_std_20)
target_include_directories(millrace INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(millrace INTERFACE Threads::Threads nlohmann_json::nlohmann_json)
if(NOT WIN32) # Windows has a converter of its own.
  find_package(Iconv REQUIRED)
  target_link_libraries(millrace INTERFACE Iconv::Iconv)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/millrace-compiled.cmake)
millrace_add_compiled(${PROJECT_SOURCE_DIR}/include)

include(${CMAKE_CURRENT_LIST_DIR}/millrace-components.cmake)
if(NOT PROJECT_IS_TOP_LEVEL)
  foreach(name gzip image audio arrays volume interop mpi cuda nccl)
    set(millrace_${name}_FOUND ${millrace_${name}_FOUND} PARENT_SCOPE)
  endforeach()
endif()
