# The optional targets. This runs in the user's project, from the source tree or from an installed copy,
# so what it finds is on the user's machine. For each component it sets millrace_<name>_FOUND, and
# millrace_<name>_NEEDS to what is missing.

function(millrace_set_component name)
  if(NOT TARGET millrace::${name})
    add_library(millrace::${name} INTERFACE IMPORTED GLOBAL)
  endif()
  set_property(TARGET millrace::${name} PROPERTY INTERFACE_LINK_LIBRARIES millrace::millrace ${ARGN})
endfunction()

macro(millrace_add_component name)
  millrace_set_component(${name} ${ARGN})
  set(millrace_${name}_FOUND TRUE)
endmacro()

set(millrace_gzip_NEEDS "zlib (Debian: zlib1g-dev)")
find_package(ZLIB QUIET)
if(ZLIB_FOUND)
  millrace_add_component(gzip ZLIB::ZLIB)
endif()

find_package(JPEG QUIET)
find_package(PNG 1.6.31 QUIET)
find_package(TIFF 4.5 QUIET)
if(NOT JPEG_FOUND)
  set(millrace_image_NEEDS "libjpeg-turbo (Debian: libjpeg62-turbo-dev)")
elseif(NOT PNG_FOUND)
  set(millrace_image_NEEDS "libpng 1.6.31 or later (Debian: libpng-dev)")
elseif(NOT TIFF_FOUND)
  set(millrace_image_NEEDS "libtiff 4.5 or later (Debian: libtiff-dev)")
else()
  millrace_add_component(image JPEG::JPEG PNG::PNG TIFF::TIFF)
endif()

find_path(SNDFILE_INCLUDE_DIR sndfile.h)
find_library(SNDFILE_LIBRARY sndfile)
find_path(KISSFFT_INCLUDE_DIR kissfft/kissfft.hh)
if(NOT SNDFILE_INCLUDE_DIR OR NOT SNDFILE_LIBRARY)
  set(millrace_audio_NEEDS "libsndfile (Debian: libsndfile1-dev)")
elseif(NOT KISSFFT_INCLUDE_DIR)
  set(millrace_audio_NEEDS "KISS FFT (Debian: libkissfft-dev)")
else()
  millrace_add_component(audio ${SNDFILE_LIBRARY})
  target_include_directories(millrace::audio INTERFACE ${SNDFILE_INCLUDE_DIR} ${KISSFFT_INCLUDE_DIR})
endif()

set(millrace_interop_NEEDS "protozero (Debian: libprotozero-dev)")
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp)
if(PROTOZERO_INCLUDE_DIR)
  millrace_add_component(interop)
  target_include_directories(millrace::interop INTERFACE ${PROTOZERO_INCLUDE_DIR})
endif()

set(millrace_mpi_NEEDS "MPI 3 (Debian: libopenmpi-dev and openmpi-bin)")
if(NOT TARGET MPI::MPI_CXX)
  find_package(MPI 3 QUIET COMPONENTS CXX)
endif()
if(TARGET MPI::MPI_CXX)
  millrace_add_component(mpi MPI::MPI_CXX)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/millrace-cuda.cmake)

# CMake has no way to fail in words only when a target is used. So one whose dependency is missing links to a target
# that does not exist, whose name says what is needed.
foreach(_millrace_name gzip image audio interop mpi cuda nccl)
  if(NOT TARGET millrace::${_millrace_name})
    string(REPLACE ";" "," _millrace_needs "${millrace_${_millrace_name}_NEEDS}")
    millrace_set_component(${_millrace_name} "millrace::${_millrace_name} needs ${_millrace_needs}")
  endif()
endforeach()
unset(_millrace_needs)
