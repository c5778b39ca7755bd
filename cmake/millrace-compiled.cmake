# millrace::compiled. It builds the library's heavy bodies in the user's build tree, and only if a target links it.

function(millrace_add_compiled include_folder)
  if(TARGET millrace_compiled OR NOT CMAKE_CXX_COMPILER_LOADED)
    return()
  endif()
  set(parts instances.cpp products.cpp data.cpp training.cpp)
  list(TRANSFORM parts PREPEND ${include_folder}/millrace/compiled/)
  add_library(millrace_compiled STATIC EXCLUDE_FROM_ALL ${parts})
  add_library(millrace::compiled ALIAS millrace_compiled)
  target_link_libraries(millrace_compiled PUBLIC millrace::millrace)
  target_compile_definitions(millrace_compiled PUBLIC MILLRACE_COMPILED)
  # These come after the build type's flags, so the bodies are optimised in a Debug build too.
  target_compile_options(millrace_compiled PRIVATE -O2 -fno-semantic-interposition)
  set_target_properties(millrace_compiled PROPERTIES POSITION_INDEPENDENT_CODE ON)
endfunction()
