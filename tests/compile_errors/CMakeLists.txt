# With no case chosen the file compiles, so each failure is its case's own.
add_library(test_compile_errors OBJECT cases.cpp)
use_shared_work(test_compile_errors)
separate_arguments(flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}")
list(APPEND flags -std=c++20 -I${PROJECT_SOURCE_DIR}/include)
if(NOT MILLRACE_HEADER_ONLY_PROGRAMS)
  list(APPEND flags -DMILLRACE_COMPILED -include ${PROJECT_BINARY_DIR}/tests/CMakeFiles/test_precompiled.dir/cmake_pch.hxx)
endif()

file(STRINGS cases.cpp cases REGEX "^#ifdef CASE_")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cases.cpp)
list(TRANSFORM cases REPLACE "^#ifdef CASE_" "")
foreach(case IN LISTS cases)
  add_test(NAME compile_errors.${case} COMMAND_EXPAND_LISTS
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${case} ${CMAKE_CXX_COMPILER} ${flags})
endforeach()
